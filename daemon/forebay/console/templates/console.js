// Refreshes a page that is marked `data-live`, and guards buttons against accidental clicks.
const REFRESH_MS = 2000;
const MESSAGE_MS = 10000;
const main = document.querySelector("main");
let submitted = false;

// The reply to a POST cannot be reloaded, so its history entry is replaced by the page that held the form.
if (main.dataset.standsFor) history.replaceState(null, "", main.dataset.standsFor);
addEventListener("pageshow", (event) => event.persisted && location.reload());

// The second click of a double click may land on the next page, where another row has moved under the pointer.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (submitted || (question && !confirm(question))) return event.preventDefault();
  submitted = true;
  setTimeout(() => (submitted = false), 5000); // the operator may have stopped the browser's request
});

const identity = (node) => [node.nodeName, ...["id", "action", "href"].map((name) => node.getAttribute?.(name))].join();

// Updates only the nodes that differ, so that the focus and any selected text are kept.
function patch(node, fresh) {
  if (node.nodeType === Node.TEXT_NODE) {
    let same = 0;
    while (same < node.length && node.data[same] === fresh.data[same]) same++;
    return node.replaceData(same, node.length, fresh.data.slice(same));
  }
  if (node.nodeName === "DETAILS") fresh.toggleAttribute("open", node.open); // the reader opened or closed it
  for (const { name } of [...node.attributes]) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
  patchChildren(node, fresh);
}

function patchChildren(node, fresh) {
  const old = [...node.childNodes];
  for (const child of [...fresh.childNodes]) {
    // A text node matches only at its own position, because whitespace would otherwise match any later whitespace.
    const candidates = child.nodeType === Node.TEXT_NODE ? old.slice(0, 1) : old;
    const at = candidates.findIndex((each) => identity(each) === identity(child));
    if (at < 0) {
      node.insertBefore(child, old[0] ?? null);
      continue;
    }
    for (const gone of old.splice(0, at)) gone.remove();
    patch(old.shift(), child);
  }
  for (const gone of old) gone.remove();
}

function buttonPlaces() {
  return [...main.querySelectorAll("form")].map((form) => [identity(form), form.getBoundingClientRect().top]).join();
}

function show(page) {
  if (isOutage(page)) return patch(main.querySelector("#outage"), page.querySelector("#outage"));
  const before = buttonPlaces();
  patchChildren(main, page.querySelector("main"));
  patchChildren(document.querySelector("#as-of"), page.querySelector("#as-of"));
  if (buttonPlaces() === before) return;
  main.classList.remove("settling");
  void main.offsetWidth; // forces a reflow, which restarts the animation
  main.classList.add("settling");
}

const isOutage = (page) => page.querySelector("#outage") !== null;

// Without an answer from the daemon, the last verdict may no longer be true. The next answer replaces this one.
function retractVerdict() {
  const verdict = main.querySelector(".verdict");
  if (!verdict) return;
  verdict.className = "card stack verdict bad";
  const headline = Object.assign(document.createElement("h1"), { textContent: "Forebay is not answering" });
  verdict.replaceChildren(headline, "Nothing on this page is current. It updates when Forebay answers again.");
}

async function refresh() {
  if (!document.hidden && !submitted) {
    let page = null;
    try {
      const reply = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(8000) });
      if (reply.status >= 400 && reply.status < 500) return location.reload();
      page = new DOMParser().parseFromString(await reply.text(), "text/html");
      // The page about a database outage has another header and footer. Any other error page is a proxy's.
      if (!reply.ok && !isOutage(page)) page = null;
      else if (isOutage(page) !== isOutage(document)) return location.reload();
    } catch {}
    document.querySelector("#stale").hidden = Boolean(page);
    if (page) show(page);
    else retractVerdict();
  }
  setTimeout(refresh, REFRESH_MS);
}

document.querySelector("#dismiss")?.addEventListener("click", () => document.querySelector("#message").remove());
if ("live" in main.dataset) {
  setTimeout(refresh, REFRESH_MS);
  setTimeout(() => document.querySelector("#message:not(:hover, :focus-within)")?.remove(), MESSAGE_MS);
}
