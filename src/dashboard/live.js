// Follows the repository: on each change, it fetches this page again and swaps in the parts that differ.

/** What the server last sent for each part. The part itself also holds what the reader has opened.
 * @type {Map<string, string>} */
const known = new Map();
let busy = false;
let behind = false;

/** @param {Element} old @param {Element} fresh @returns {void} */
function swap(old, fresh) {
  const focused = old.contains(document.activeElement) ? document.activeElement?.id : "";
  const folds = [...old.querySelectorAll("details")].map(({ id, open }) => ({ id, open }));
  const scrolls = [...old.querySelectorAll(".wide")].map(({ id, scrollLeft }) => ({ id, scrollLeft }));
  old.replaceChildren(...fresh.childNodes);
  for (const { id, open } of folds) document.getElementById(id)?.toggleAttribute("open", open);
  for (const { id, scrollLeft } of scrolls) document.getElementById(id)?.scrollTo(scrollLeft, 0);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @param {boolean} live @returns {void} */
function showConnection(live) {
  document.getElementById("connection")?.replaceChildren(live ? "live" : "not connected");
}

/** @returns {Promise<void>} */
async function refresh() {
  behind = busy;
  if (busy) return;
  busy = true;
  try {
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    for (const fresh of page.querySelectorAll("[data-part]")) {
      const [old, markup] = [document.getElementById(fresh.id), fresh.innerHTML];
      if (old && known.get(fresh.id) !== markup) swap(old, fresh);
      known.set(fresh.id, markup);
    }
    document.title = page.title || document.title;
  } catch {
    showConnection(false);
  }
  busy = false;
  if (behind) await refresh();
}

const events = new EventSource(`/api/events${location.search}`);
events.addEventListener("change", () => {
  showConnection(true);
  void refresh();
});
events.addEventListener("error", () => showConnection(false));
