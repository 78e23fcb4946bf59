// A browser forgets chosen files when it loads a page. So forms are sent from here, and only the parts of the
// server's page that are marked data-swap are replaced.
const form = document.querySelector("form[data-keep]");
const state = form.querySelector("[role=status]");
let isBusy = false;

async function send(button) {
  const reply = await fetch(form.getAttribute("action"), { method: "POST", body: new FormData(form, button), headers: { Accept: "text/html" } });
  if (reply.redirected) return location.assign(reply.url);
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (reply.status === 401) return "You are signed out. Sign in again in another tab, and then send this again.";
  if (!fresh.querySelector("[data-swap]")) {
    if (!reply.ok) return fresh.querySelector("main p")?.textContent ?? `The service answered ${reply.status}.`;
    document.title = fresh.title;
    document.querySelector("main").replaceWith(fresh.querySelector("main"));
    return scrollTo(0, 0);
  }
  for (const part of fresh.querySelectorAll("[data-swap]")) document.getElementById(part.id).replaceWith(part);
  document.getElementById("answer").focus();
}

form.addEventListener("submit", async (event) => {
  // A patient's page opens in a tab of its own.
  if (event.submitter?.formTarget) return;
  event.preventDefault();
  if (isBusy) return;
  isBusy = true;
  state.textContent = "Sending and reading the files…";
  const failed = "The service did not answer, or a file has changed since you chose it. What you entered is still here.";
  state.textContent = (await send(event.submitter).catch(() => failed)) ?? "";
  isBusy = false;
});

// What was read from other files, or with other choices, must not stay on show.
form.addEventListener("change", (event) => {
  for (const part of document.querySelectorAll("[data-stale]")) part.remove();
  if (event.target.type === "file" && event.target.name !== "dictionary") {
    for (const part of document.querySelectorAll("[data-answers]")) part.remove();
  }
  if (event.target.type === "file" || event.target.name === "label_column") {
    for (const part of document.querySelectorAll("[data-classes]")) part.remove();
  }
});

document.addEventListener("click", (event) => {
  const heading = event.target.closest("th[aria-sort] button")?.parentElement;
  if (!heading) return;
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.querySelectorAll("[aria-sort]")) other.ariaSort = "none";
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const order = new Intl.Collator(undefined, { numeric: true }).compare;
  const compare = (a, b) => ("value" in a.dataset ? a.dataset.value - b.dataset.value : order(a.textContent, b.textContent));
  body.append(...[...body.rows].sort((a, b) => sign * compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
});
