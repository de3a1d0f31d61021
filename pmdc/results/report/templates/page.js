// The browser of contested pairs. Users' texts reach the page through textContent alone.
(() => {
  const source = document.getElementById("pairs-data");
  if (!source) return;
  const { models, pairs, texts } = JSON.parse(source.textContent);
  const form = document.getElementById("pairs-filters");
  const list = document.getElementById("pairs-list");
  const more = document.getElementById("pairs-more");
  const card = document.getElementById("pair-card").content;
  const PAGE = 5;
  const OUTCOMES = { a: "the oracle chose A", b: "the oracle chose B", tie: "a tie", null: "not judged yet" };
  const filter = (name) => form.elements[name].value;
  const chosen = (name) => (filter(name) === "" ? null : Number(filter(name)));
  let matching = [];
  let lowered;

  // Each filter is read once, not once a pair.
  function matcher() {
    const [model, rival, domain] = ["model", "rival", "domain"].map(chosen);
    const [result, among, words] = ["result", "among", "words"].map(filter);
    const named = [model, rival].filter((number) => number !== null);
    const sought = words.toLowerCase();
    if (sought) lowered ??= texts.map((text) => text.toLowerCase());
    const holds = sought && lowered.map((text) => text.includes(sought));
    return (pair) => {
      const sides = named.map((number) => pair.choices[number]);
      const isDecided = pair.outcome === "a" || pair.outcome === "b";
      const results = {
        "": true,
        won: pair.outcome === pair.choices[model],
        lost: isDecided && pair.outcome !== pair.choices[model],
        tie: pair.outcome === "tie",
        unsettled: !isDecided && pair.outcome !== "tie",
      };
      return (
        !sides.includes("t") &&
        new Set(sides).size === sides.length &&
        results[result] &&
        (domain === null || pair.domain === domain) &&
        (among !== "gold" || pair.gold) &&
        (among !== "duels" || pair.duels.some((duel) => named.every((number) => duel.includes(number)))) &&
        (!sought ||
          pair.prompt_id.toLowerCase().includes(sought) ||
          [pair.prompt, pair.text_a, pair.text_b, pair.reason].some((text) => holds[text]))
      );
    };
  }

  function chip(model) {
    const element = document.createElement("span");
    element.className = [chosen("model"), chosen("rival")].includes(model) ? "chip picked" : "chip";
    element.textContent = models[model];
    return element;
  }

  function drawn(pair) {
    const made = card.cloneNode(true);
    const write = (selector, text) => (made.querySelector(selector).textContent = text);
    const domain = pair.domain === null ? null : form.elements.domain.options[pair.domain + 1].text;
    const outcome = OUTCOMES[pair.outcome] ?? pair.outcome;
    const origin = pair.duels.length ? `discrepancy ${pair.discrepancy.toFixed(2)}` : "sampled for accuracy";
    const backers = (choice) => models.flatMap((_, at) => (pair.choices[at] === choice ? [" ", chip(at)] : []));
    write(".about", [pair.prompt_id, domain, origin, pair.gold && "gold label", outcome].filter(Boolean).join(" · "));
    write(".prompt", texts[pair.prompt]);
    made.querySelector(".reference").hidden = pair.reference === undefined;
    write(".reference .value", pair.reference);
    for (const side of ["a", "b"]) {
      made.querySelector(`.${side} .found`).hidden = pair[`answer_${side}`] === undefined;
      write(`.${side} .found .value`, pair[`answer_${side}`] || "none given");
      const won = pair.outcome === side;
      made.querySelector(`.${side}`).classList.toggle("won", won);
      write(`.${side} b`, side.toUpperCase() + (won ? " ✓ the oracle's choice" : ""));
      write(`.${side} .id`, pair[`response_${side}`]);
      write(`.${side} .text`, texts[pair[`text_${side}`]]);
      made.querySelector(`.${side} .backers`).append(...backers(side));
    }
    made.querySelector(".neither").hidden = !pair.choices.includes("t");
    made.querySelector(".neither").append(...backers("t"));
    const reason = texts[pair.reason];
    made.querySelector(".reason").hidden = !reason;
    made.querySelector(".reason").open = reason.length < 400;
    write(".reason summary", `The oracle's reasons (${pair.oracle ?? "waiting"})`);
    write(".reason .text", reason);
    return made;
  }

  function showMore() {
    list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(drawn));
    more.hidden = list.children.length === matching.length;
  }

  function refresh() {
    for (const option of form.querySelectorAll("[data-needs-model]")) {
      option.disabled = chosen("model") === null;
      if (option.disabled && option.selected) form.elements.result.value = "";
    }
    matching = pairs.filter(matcher());
    document.getElementById("pairs-count").textContent = `${matching.length} of ${pairs.length} pairs match.`;
    list.replaceChildren();
    showMore();
  }

  form.addEventListener("input", refresh);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", showMore);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-model]");
    if (!link) return;
    form.reset();
    for (const [name, value] of Object.entries(link.dataset)) form.elements[name].value = value;
    refresh();
  });
  refresh();
})();
