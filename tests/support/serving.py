"""`pmdc serve` on a free port, seen through the web server's GraphQL API as the UI sees it."""

import contextlib
import json
import subprocess
import urllib.request

from tests.support.processes import Family, free_port

_REPOSITORY = 'repositoryLocationName: "pmdc", repositoryName: "__repository__"'


class Served:
    def __init__(self, url, family):
        self.url, self.family = url, family

    def ask(self, query):
        body = json.dumps({"query": query}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
            return json.load(reply)["data"]

    def assets(self, night=None):
        """Each asset's FRESH, STALE or MISSING."""
        status = f"staleStatus(partition: {json.dumps(night)})"
        nodes = self.ask(f"{{ assetNodes {{ assetKey {{ path }} {status} }} }}")["assetNodes"]
        return {"/".join(node["assetKey"]["path"]): node["staleStatus"] for node in nodes}

    def location(self):
        """When it was last loaded, and whether as a RepositoryLocation or a PythonError."""
        entries = (
            "... on Workspace { locationEntries { updatedTimestamp locationOrLoadError { __typename } } }"
        )
        (entry,) = self.ask(f"{{ workspaceOrError {{ {entries} }} }}")["workspaceOrError"]["locationEntries"]
        return entry["updatedTimestamp"], (entry["locationOrLoadError"] or {}).get("__typename")

    def runs(self, tag):
        """Those with this tag, oldest first."""
        query = "{runsOrError {... on Runs {results {runId status tags {key} assetSelection {path}}}}}"
        runs = reversed(self.ask(query)["runsOrError"]["results"])
        return [run for run in runs if {"key": tag} in run["tags"]]

    def launch(self):
        launch = f'launchRun(executionParams: {{selector: {{{_REPOSITORY}, jobName: "tournament"}}}})'
        launched = self.ask(f"mutation {{ {launch} {{ ... on LaunchRunSuccess {{ run {{ runId }} }} }} }}")
        return launched["launchRun"]["run"]["runId"]

    def add_night(self, night):
        added = f'repositorySelector: {{{_REPOSITORY}}}, partitionsDefName: "nights", partitionKey: "{night}"'
        self.ask(f"mutation {{ addDynamicPartition({added}) {{ __typename }} }}")

    def stop_schedule(self):
        selector = f'scheduleSelector: {{{_REPOSITORY}, scheduleName: "nightly"}}'
        found = self.ask(f"{{ scheduleOrError({selector}) {{ ... on Schedule {{ id }} }} }}")[
            "scheduleOrError"
        ]
        self.ask(f'mutation {{ stopRunningSchedule(id: "{found["id"]}") {{ __typename }} }}')

    def last_tick(self):
        """Why the sensor asked for no run."""
        selector = f'sensorSelector: {{{_REPOSITORY}, sensorName: "roster_changes"}}'
        fields = "... on Sensor { sensorState { ticks(limit: 1) { skipReason } } }"
        sensor = self.ask(f"{{ sensorOrError({selector}) {{ {fields} }} }}")["sensorOrError"]
        return sensor["sensorState"]["ticks"][0]["skipReason"]

    def cancel(self, run_id):
        return self.ask(f'mutation {{ terminateRun(runId: "{run_id}") {{ __typename }} }}')

    def status(self, run_id):
        return self.ask(f'{{ runOrError(runId: "{run_id}") {{ ... on Run {{ status }} }} }}')["runOrError"][
            "status"
        ]


@contextlib.contextmanager
def serving(folder):
    port = free_port()
    family = Family()
    with (
        (folder.path / "serve.log").open("w") as log,
        folder.start("serve", "--port", port, env=family.environment, cwd=folder.path, stderr=log) as server,
    ):
        try:
            assert f"http://127.0.0.1:{port}" in server.stdout.readline(), (
                folder.path / "serve.log"
            ).read_text()
            yield Served(f"http://127.0.0.1:{port}", family)
        finally:
            family.members()
            server.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(60)
            survivors = family.survivors(seconds=90)
    assert (server.returncode, survivors) == (0, [])
