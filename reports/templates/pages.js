// The style sheet shows one page at a time. This gives each its title, and keeps the focus in sight.
const main = document.querySelector("main");
const missing = document.querySelector("#missing");
const firstTitle = document.title;

function addressed() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

function pairsOfLetters(text) {
  return new Set([...text.toLowerCase()].map((letter, i, all) => letter + all[i + 1]));
}

function suggestPages(name) {
  const wanted = pairsOfLetters(name);
  const likeness = (id) => {
    const own = pairsOfLetters(id);
    return [...own].filter((pair) => wanted.has(pair)).length / (own.size + wanted.size);
  };
  const ids = [...document.querySelectorAll(".page")].map((page) => page.id);
  const items = ids.sort((a, b) => likeness(b) - likeness(a)).slice(0, 5).map((id) => {
    const item = document.createElement("li");
    item.append(Object.assign(document.createElement("a"), { href: `#${id}`, textContent: id }));
    return item;
  });
  missing.querySelector("code").textContent = name;
  missing.querySelector("ul").replaceChildren(...items);
}

function currentPage() {
  const name = addressed();
  return document.getElementById(name || "overview")?.closest(".page") ?? missing;
}

// A table or a formula that is wider than the screen says so, and can be scrolled by keyboard.
function markWhatIsWide() {
  for (const box of currentPage().querySelectorAll(".scroll, pre")) {
    const isWide = box.scrollWidth > box.clientWidth;
    box.classList.toggle("wide", isWide);
    if (isWide) box.tabIndex = 0;
  }
}

function showPage() {
  const page = currentPage();
  missing.hidden = page !== missing;
  main.classList.toggle("lost", page === missing);
  if (page === missing) suggestPages(addressed());
  document.title = page.dataset.title ? `samestep: ${page.dataset.title}` : firstTitle;
  markWhatIsWide();
}

// On the way back, by the browser's button or by a "←" link, the focus returns to the link that was followed.
let followed = null;
main.addEventListener("click", (event) => (followed = event.target.closest("a")));
addEventListener("hashchange", (event) => {
  showPage();
  const goesBack = !followed || followed.matches(".back");
  followed = null;
  const from = new URL(event.oldURL).hash;
  const link = [...currentPage().querySelectorAll("a")].find((a) => a.hash === from && a.offsetParent);
  if (goesBack && link) link.focus();
});
addEventListener("pageshow", showPage);
addEventListener("resize", markWhatIsWide);
addEventListener("toggle", markWhatIsWide, true);

// The matrix's header sticks below the navigation, and would cover a link that has just got the focus.
document.querySelector(".matrix tbody")?.addEventListener("focusin", ({ target }) => {
  target.scrollIntoView({ block: "nearest" });
  const covered = document.querySelector(".matrix thead th").getBoundingClientRect().bottom + 4;
  scrollBy(0, Math.min(target.getBoundingClientRect().top - covered, 0));
});

for (const code of navigator.clipboard ? document.querySelectorAll("pre.copy") : []) {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "copy", textContent: "Copy" });
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  });
  code.before(button);
}
