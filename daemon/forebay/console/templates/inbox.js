// Helps with reading lists: keys to move between submissions, "Tick all", and searches that continue by themselves.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select")) return;
  const target = [...document.querySelectorAll("[aria-keyshortcuts]")].find((each) => each.ariaKeyShortcuts === event.key);
  if (!target) return;
  event.preventDefault();
  target.href ? target.click() : target.focus();
});

addEventListener("change", ({ target }) => {
  if (!("tickAll" in target.dataset)) return;
  for (const box of target.form.elements) if (box.value === "ticked") box.checked = target.checked;
});

// Each request searches for a limited time. This adds the next requests' rows, until the page is full or all is searched.
async function searchFurther() {
  const rows = () => document.querySelector("#rows");
  for (let link; (link = document.querySelector("a[data-further]")) && rows().children.length < 50; ) {
    const reply = await fetch(link.href);
    if (!reply.ok) return;
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (!page.querySelector("#rows")) return;
    rows().append(...page.querySelector("#rows").children);
    document.querySelector("#older").replaceWith(page.querySelector("#older"));
  }
}
searchFurther();
