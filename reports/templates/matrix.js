const form = document.querySelector(".controls");
const body = document.querySelector(".matrix tbody");
const rows = [...body.rows];

// A row's figures, and its place in a sort, are those of the ops that it still shows.
function summarise(row, chips) {
  const first = (key) => chips.map((chip) => chip.dataset).reduce((a, b) => (b[key] - a[key] < 0 ? b : a));
  for (const key of ["rank", "error", "speed"]) row.dataset[key] = first(key)[key];
  const [error, speed] = row.querySelectorAll("td.n");
  error.textContent = first("error").errorText;
  speed.textContent = first("speed").speedText;
}

function update() {
  const { text, kind, verdict, order } = Object.fromEntries(new FormData(form));
  const words = text.toLowerCase().split(/[\s,]+/);
  let shown = 0;
  for (const row of rows) {
    const chips = [...row.querySelectorAll(".chip")];
    for (const chip of chips) {
      const about = `${chip.title} ${row.dataset.name} ${chip.parentNode.dataset.label}`.toLowerCase();
      chip.hidden = !(
        words.every((word) => about.includes(word)) &&
        (!kind || row.dataset.kind === kind) &&
        (!verdict || chip.classList.contains(verdict))
      );
      shown += !chip.hidden;
    }
    const left = chips.filter((chip) => !chip.hidden);
    row.hidden = !left.length;
    if (left.length) summarise(row, left);
  }
  const before = (a, b) => (order === "name" ? a.name.localeCompare(b.name) : a[order] - b[order]);
  body.append(...rows.toSorted((a, b) => before(a.dataset, b.dataset)));
  form.querySelector("output").value = shown === 1 ? "1 op" : `${shown} ops`;
}

form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("pageshow", update);
form.hidden = false;

let chosen;
body.addEventListener("click", (event) => (chosen = event.target.closest(".chip")));
addEventListener("hashchange", () => chosen?.offsetParent && chosen.focus({ preventScroll: true }));
