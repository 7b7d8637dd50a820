const form = document.querySelector(".controls");
const body = document.querySelector(".matrix tbody");
const rows = [...body.rows];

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
    row.hidden = chips.every((chip) => chip.hidden);
  }
  const before = (a, b) => (order === "name" ? a.name.localeCompare(b.name) : a[order] - b[order]);
  body.append(...rows.toSorted((a, b) => before(a.dataset, b.dataset)));
  form.querySelector("output").value = shown === 1 ? "1 op" : `${shown} ops`;
}

form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("pageshow", update);
form.hidden = false;
