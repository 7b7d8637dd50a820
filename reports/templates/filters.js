// The forms that filter the matrix, the pairs and the audit's paths. The address keeps their values.

// What people call a framework or an op, and what the report calls it.
const SPELLINGS = [
  [/['’]s\b/g, ""],
  [/\b(impl|compat\.v1)\./g, ""],
  [/\btensorflow\./g, "tf."],
  [/\btf[. ]keras/g, "keras"],
  [/\bjax\b/g, "optax"],
  [/\bhuggingface\b/g, "transformers"],
  [/\b(learning.rate|lr) sched/g, "sched"],
  [/\b(in|of|the|and|vs)\b/g, ""],
];
const KINDS = { optimizer: /^optimi[sz]ers?$/, scheduler: /^scheduler?s?$/ };

function wordsOf(text) {
  const respelled = SPELLINGS.reduce((so, [theirs, ours]) => so.replace(theirs, ours), text.toLowerCase());
  return respelled.split(/[\s,]+/).filter(Boolean);
}

// A word may be a part of an item's name, its kind, or the whole of one of its keywords.
function hasWords(words, name, kind = "", keywords = "") {
  return words.every((word) => {
    const wanted = kind && Object.keys(KINDS).find((key) => KINDS[key].test(word));
    if (wanted) return kind === wanted;
    return `${name} ${kind}`.toLowerCase().includes(word) || keywords.split(" ").includes(word);
  });
}

const fits = (chosen, value) => !chosen || chosen === value;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Hides the items that are not wanted, and each group that has none left. It gives those left.
function keep(page, selector, isWanted) {
  const items = [...page.querySelectorAll(selector)];
  for (const item of items) item.hidden = !isWanted(item);
  for (const group of [...page.querySelectorAll(".group")].reverse()) {
    group.hidden = !group.querySelector(`:is(${selector}):not([hidden])`);
  }
  return items.filter((item) => !item.hidden);
}

// A row's figures, and its place in a sort, are those of the ops that it still shows.
function summarise(row) {
  const chips = [...row.querySelectorAll(".chip:not([hidden])")].map((chip) => chip.dataset);
  const first = (key) => chips.reduce((a, b) => (b[key] - a[key] < 0 ? b : a));
  for (const key of ["rank", "error", "speed"]) row.dataset[key] = first(key)[key];
  const [error, speed] = row.querySelectorAll("td.n");
  error.textContent = first("error").errorText;
  speed.textContent = first("speed").speedText;
}

// Each applies its form's values to its page, and gives the text beside the form.
const FILTERS = {
  matrix(page, { text, kind, verdict, order }) {
    const words = wordsOf(text);
    const left = keep(page, ".chip", (chip) => {
      const row = chip.closest("tr").dataset;
      const name = `${chip.title} ${row.name} ${chip.parentNode.dataset.label}`;
      const hasVerdict = !verdict || chip.classList.contains(verdict);
      return hasWords(words, name, row.kind, chip.dataset.keywords) && fits(kind, row.kind) && hasVerdict;
    });
    const body = page.querySelector(".matrix tbody");
    const rows = [...body.rows];
    rows.filter((row) => !row.hidden).forEach(summarise);
    const before = (a, b) => (order === "name" ? a.name.localeCompare(b.name) : a[order] - b[order]);
    body.append(...rows.toSorted((a, b) => before(a.dataset, b.dataset)));
    return counted(left.length, "op");
  },

  pairs(page, { pair, first, second }) {
    const words = wordsOf(pair);
    const left = keep(page, ".pair", (item) => {
      const { a, b, name } = item.dataset;
      return hasWords(words, name) && ((fits(first, a) && fits(second, b)) || (fits(first, b) && fits(second, a)));
    });
    return left.length ? counted(left.length, "pair") : "No such pair was compared. samestep diff compares any two ops.";
  },

  paths(page, { op, framework, mode, dtype, answer }) {
    const words = wordsOf(op);
    const left = keep(page, ".chip, .finding", (item) => {
      const path = item.closest("[data-mode]").dataset;
      const name = `${item.dataset.name} ${path.framework} ${path.path}`;
      const isOnPath = fits(framework, path.framework) && fits(mode, path.mode) && fits(dtype, path.dtype);
      return hasWords(words, name) && isOnPath && fits(answer, item.dataset.answer);
    });
    const answers = left.filter((item) => item.matches(".chip")).length;
    return answers ? `${counted(answers, "answer")} shown` : "No path matches. What is not listed was not tried.";
  },
};

const forms = [...document.querySelectorAll("form[data-filter]")];

function applyFilter(form) {
  const values = Object.fromEntries(new FormData(form));
  form.querySelector("output").value = FILTERS[form.dataset.filter](form.closest(".page"), values);
}

function keepInAddress() {
  const address = new URL(location);
  address.search = "";
  for (const [name, value] of forms.flatMap((form) => [...new FormData(form)])) {
    if (value && value !== "position") address.searchParams.set(name, value);
  }
  history.replaceState(null, "", address);
}

for (const form of forms) {
  for (const [name, value] of new URLSearchParams(location.search)) {
    const field = form.elements.namedItem(name);
    if (field && (!field.options || [...field.options].some((option) => option.value === value))) field.value = value;
  }
  form.addEventListener("input", () => {
    applyFilter(form);
    keepInAddress();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
}
addEventListener("pageshow", () => forms.forEach(applyFilter));
addEventListener("hashchange", keepInAddress);
