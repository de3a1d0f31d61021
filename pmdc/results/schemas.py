"""The tables and views of tournament.duckdb. They are public: columns may be added, never changed."""

import polars as pl

from pmdc.data.frames import RANKING, ROLLOUTS
from pmdc.data.pairs import VERDICTS
from pmdc.stats.estimation.curves import CURVES, SIGNALS
from pmdc.stats.estimation.tables import CHALLENGE_DOMAINS, CHALLENGES, DIFFERENCES, DOMAINS, LEADS
from pmdc.stats.ranking.benchmark import RESHUFFLE
from pmdc.stats.ranking.duels import DUELS


def _texts(*names: str) -> dict[str, pl.DataType]:
    return dict.fromkeys(names, pl.String())


def _counts(*names: str) -> dict[str, pl.DataType]:
    return dict.fromkeys(names, pl.Int64())


def _numbers(*names: str) -> dict[str, pl.DataType]:
    return dict.fromkeys(names, pl.Float64())


PAIR_IDS = ("prompt_id", "response_a", "response_b")

# As the latest run left them.
CURRENT = {
    "prompts": pl.Schema(_texts("prompt_id", "prompt", "domain", "reference", "messages")),
    "responses": pl.Schema(_texts("prompt_id", "response_id", "response", "source") | _counts("step")),
    "rollouts": ROLLOUTS,
    "scores": pl.Schema(_texts("prompt_id", "response_id", "model") | _numbers("score")),
}

_OF_A_RUN: dict[str, dict[str, pl.DataType]] = {
    "runs": {
        **dict.fromkeys(("started_at", "finished_at"), pl.Datetime("us")),
        **_texts("status", "night"),
        **_counts("seed", "prompts", "responses", "generated", "judged", "gold"),
        **dict.fromkeys(("problems", "notes"), pl.List(pl.String)),
        **_counts("calls"),
        **_numbers("cost"),
    },
    "models": {
        **_texts("model", "kind", "fingerprint", "problem"),
        **_numbers("noise"),
        **_counts("scored", "truncated", "unscorable"),
        **_texts("settings", "preflight", "device"),
    },
    "sources": _texts("source", "kind", "fingerprint", "problem") | _counts("responses", "generated"),
    "selections": _texts("model_a", "model_b", *PAIR_IDS) | _numbers("discrepancy"),
    "pairs": {
        **_texts(*PAIR_IDS, "prompt", "messages", "prompt_key", "domain", "reference", "text_a", "text_b"),
        "in_duel": pl.Boolean(),
        **_numbers("weight"),
        **_texts("oracle", "outcome", "reason", "oracle_fingerprint", "answer_a", "answer_b"),
    },
    "pair_scores": _texts(*PAIR_IDS, "model") | _numbers("score_a", "score_b") | _texts("choice"),
    "duels": DUELS,
    "ranking": RANKING,
    "differences": DIFFERENCES,
    "domain_ranking": DOMAINS,
    "reshuffle": RESHUFFLE,
    "audit": {
        **_texts("name", "description"),
        **_counts("count", "total"),
        **_numbers("value"),
        **_texts("threshold"),
        "breached": pl.Boolean(),
        **_texts("remedy"),
    },
    "decisions": {
        **_texts("verdict", "model", "basis"),
        **dict.fromkeys(("verified", "on_gold"), pl.Boolean()),
        **_texts("judge"),
        **_counts("best_of", "labels_needed", "prompts_needed"),
        **_texts("incumbent", "challenger", "reason"),
        **_numbers("margin"),
        **_counts("nights", "labels"),  # that are pooled
        **_texts("drift", "restart"),  # sentences: recent nights contradict older ones; the oracle changed
    },
    "challenges": CHALLENGES,
    "challenge_domains": CHALLENGE_DOMAINS,
    "pooled_differences": DIFFERENCES,
    "pooled_domain_ranking": DOMAINS,
    "leads": LEADS,
    "best_of_n_differences": DIFFERENCES,
    "best_of_n_curves": CURVES,
    "learning_signal": SIGNALS,
    "gold_pairs": {
        **_texts(*PAIR_IDS, "prompt", "messages", "prompt_key", "domain", "reference", "text_a", "text_b"),
        "drawn": pl.Boolean(),
        **_numbers("weight"),
        **_texts("oracle", "outcome", "reason", "judge_outcome", "answer_a", "answer_b"),
    },
    "gold_differences": DIFFERENCES,
    "gold_audit": {
        **_texts("name"),
        **_numbers("value", "low", "high"),
        **_counts("labels"),
        "flagged": pl.Boolean(),
        **_texts("message"),
    },
}

HISTORY = {name: pl.Schema({"run_id": pl.String(), **columns}) for name, columns in _OF_A_RUN.items()}

_EVIDENCE = _numbers("difference", "low", "high") | _counts("wins", "losses", "ties", "unusable", "contested")

# What `compare` and `promote` leave. They belong to no run.
CHOICES = {
    "comparisons": pl.Schema(
        {
            **_texts("comparison_id"),
            "compared_at": pl.Datetime("us"),
            **_texts("night", "challenger", "incumbent", "verdict", "reason", "basis"),
            **_counts("best_of"),
            "verified": pl.Boolean(),
            **_EVIDENCE,
            **_numbers("margin"),
            **_counts("labels", "waiting", "budget", "trained_on"),
            **dict.fromkeys(("regressed", "notes"), pl.List(pl.String)),
            **_texts("challenger_fingerprint", "incumbent_fingerprint"),
        }
    ),
    "comparison_domains": pl.Schema(
        {**_texts("comparison_id", "challenger", "domain", "status"), "protected": pl.Boolean(), **_EVIDENCE}
    ),
    "promotions": pl.Schema(
        {
            **_texts("promotion_id"),
            **dict.fromkeys(("promoted_at", "undone_at"), pl.Datetime("us")),
            **_texts("model", "fingerprint", "previous", "run_id", "comparison_id", "verdict"),
            "verified": pl.Boolean(),
            **_numbers("difference", "low", "high"),
            **_texts("reason"),
        }
    ),
}

SCHEMAS = {**CURRENT, "verdicts": VERDICTS, **HISTORY, **CHOICES}

VIEWS = {
    "latest_ranking": """
        SELECT * FROM ranking
        WHERE run_id = (SELECT arg_max(run_id, position) FROM runs JOIN ranking USING (run_id))
        ORDER BY method, rank, model""",
    "win_rates": """
        SELECT *, (wins + ties / 2) / nullif(wins + losses + ties, 0) AS win_rate
        FROM (
            SELECT run_id, model_a AS model, model_b AS opponent, wins_a AS wins, wins_b AS losses, ties
            FROM duels
            UNION ALL
            SELECT run_id, model_b, model_a, wins_b, wins_a, ties FROM duels
        )""",
    "duel_pairs": """
        SELECT run_id, ours.model, opponent, prompt_id, response_a, response_b, discrepancy,
            CASE WHEN outcome = 'tie' THEN 'tie' WHEN outcome = ours.choice THEN 'win'
                WHEN outcome IN ('a', 'b') THEN 'loss' END AS result,
            ours.choice, ours.score_a, ours.score_b,
            (SELECT fingerprint FROM models m WHERE m.run_id = ours.run_id AND m.model = ours.model)
                AS model_fingerprint,
            oracle, outcome, reason, oracle_fingerprint, domain, prompt, text_a, text_b, answer_a, answer_b
        FROM (
            SELECT * EXCLUDE (model_a, model_b), model_a AS model, model_b AS opponent FROM selections
            UNION ALL
            SELECT * EXCLUDE (model_a, model_b), model_b, model_a FROM selections
        )
        JOIN pair_scores ours USING (run_id, model, prompt_id, response_a, response_b)
        JOIN pairs USING (run_id, prompt_id, response_a, response_b)""",
    "estimate_pairs": """
        SELECT run_id, model, prompt_id, response_a, response_b, weight,
            CASE WHEN outcome NOT IN ('a', 'b', 'tie') OR outcome IS NULL THEN NULL
                WHEN 'tie' IN (outcome, choice) THEN 0.5
                ELSE (outcome = choice)::INTEGER END::DOUBLE AS agreement,
            choice, score_a, score_b, fingerprint AS model_fingerprint,
            oracle, outcome, reason, oracle_fingerprint, domain, prompt, text_a, text_b, answer_a, answer_b
        FROM pair_scores
        JOIN pairs USING (run_id, prompt_id, response_a, response_b)
        JOIN models USING (run_id, model)
        WHERE weight IS NOT NULL""",
}
