// A browser forgets chosen files when it loads a page. So forms are sent from here, and only the parts of the
// server's page that are marked data-swap are replaced.
const formPage = document.documentElement;
let resultPage = null;

async function post(form, button) {
  const entries = new FormData(form, button);
  const body = form.enctype === "multipart/form-data" ? entries : new URLSearchParams(entries);
  const reply = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { Accept: "text/html" } });
  return { reply, fresh: new DOMParser().parseFromString(await reply.text(), "text/html") };
}

// Shows the sign-in page above the form, and tells whether the person signed in.
function signInAgain(page, address) {
  const dialog = Object.assign(document.createElement("dialog"), { ariaLabel: "Sign in" });
  const why = Object.assign(document.createElement("p"), { role: "alert" });
  why.textContent = "You are signed out. What you entered is still here, and is sent once you have signed in.";
  const form = page.querySelector("main form");
  form.action = new URL(form.getAttribute("action"), address);
  dialog.append(why, form);
  document.body.append(dialog);
  dialog.showModal();
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const sent = await post(form).catch(() => null);
    if (sent?.reply.redirected) return dialog.close("signed in");
    why.textContent = sent?.fresh.querySelector("main p")?.textContent ?? "The service did not answer.";
  });
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(Boolean(dialog.returnValue));
    });
  });
}

function show(page) {
  if (document.documentElement !== page) document.documentElement.replaceWith(page);
}

// A page that only this form can ask for takes the form's place, and Back brings the form as it was.
function showResult(fresh) {
  const back = Object.assign(document.createElement("button"), { className: "second back", textContent: "Back to what you entered" });
  back.addEventListener("click", () => history.back());
  fresh.querySelector("main").append(back);
  resultPage = fresh.documentElement;
  history.pushState({ ...history.state, isResult: true }, "");
  show(resultPage);
  scrollTo(0, 0);
}

// It may be that of the page's other form.
function clearRefusal() {
  document.getElementById("problem")?.remove();
  for (const field of document.querySelectorAll("[aria-invalid]")) {
    field.removeAttribute("aria-invalid");
    field.removeAttribute("aria-describedby");
  }
}

function swap(form, fresh) {
  for (const part of form.querySelectorAll("[data-swap]")) part.replaceWith(fresh.getElementById(part.id));
  document.querySelector(".site").replaceWith(fresh.querySelector(".site"));
  form.querySelector("[data-swap][tabindex]").focus();
  remember();
}

// Gives what to tell the person, if the page does not say it.
async function send(form, button) {
  const { reply, fresh } = await post(form, button);
  if (reply.redirected) return location.assign(reply.url);
  if (reply.status === 401) {
    return (await signInAgain(fresh, reply.url)) ? send(form, button) : "You are signed out, so nothing was sent.";
  }
  if (fresh.querySelector("[data-swap]")) return swap(form, fresh);
  if (reply.ok) return showResult(fresh);
  return fresh.querySelector("main p")?.textContent ?? `The service answered ${reply.status}.`;
}

async function onSubmit(event) {
  // A patient's page opens in a tab of its own.
  if (event.submitter?.formTarget) return;
  event.preventDefault();
  const form = event.target;
  if (form.ariaBusy) return;
  clearRefusal();
  remember();
  const status = form.querySelector("[role=status]");
  status.className = "note";
  status.textContent = "Sending…";
  // The reply is about what was sent, so nothing may change until it has come.
  const parts = [...form.children].filter((part) => part !== status);
  for (const part of parts) part.inert = true;
  form.ariaBusy = "true";
  const failed = "The service did not answer, or a file has changed since you chose it. What you entered is still here.";
  const trouble = await send(form, event.submitter).catch(() => failed);
  form.ariaBusy = null;
  for (const part of parts) part.inert = false;
  if (trouble) event.submitter?.focus();
  status.className = trouble ? "problem" : "note";
  status.textContent = trouble ?? "";
}

// What was read from other files, or with other choices, must not stay on show.
function onChange({ target, currentTarget: form }) {
  const remove = (selector) => form.querySelectorAll(selector).forEach((part) => part.remove());
  remove("[data-stale]");
  const isSameFile = target.files?.length > 0 && fileMark(target.files[0]) === target.dataset.awaited;
  const isOtherFile = target.type === "file" && !isSameFile;
  delete target.dataset.awaited;
  if (isOtherFile && target.name !== "dictionary") {
    remove("[data-answers]");
    for (const box of form.querySelectorAll("[name=in_order], [name=keep_overlap]")) box.checked = false;
  }
  if (isOtherFile || target.name === "label_column") remove("[data-classes]");
  remember();
}

for (const form of forms) {
  form.addEventListener("submit", onSubmit);
  form.addEventListener("change", onChange);
  form.addEventListener("input", remember);
}
addEventListener("popstate", () => show((history.state?.isResult && resultPage) || formPage));
