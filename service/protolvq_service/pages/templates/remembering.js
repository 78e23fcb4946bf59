// Pages are never cached, so Back loads a blank form. What was entered is therefore kept with the tab's entry in the
// history. A link to the form gives a blank one, and another key or version gets nothing back.
const forms = [...document.querySelectorAll("form[data-keep]")];
// A model's name may have moved on to a version with other fields or units. A form's action names its version.
const owner = JSON.stringify([document.currentScript.dataset.actor, ...forms.map((form) => form.getAttribute("action"))]);

// The server may have added fields to these parts. Results are left out, since they may be large and go out of date.
function withoutResults(part) {
  const copy = part.cloneNode(true);
  for (const result of copy.querySelectorAll("[data-stale]")) result.remove();
  return copy.outerHTML;
}

// A page cannot keep a file, so it keeps what tells that file from another.
const fileMark = ({ name, size, lastModified }) => JSON.stringify({ name, size, lastModified });

const isTickable = (field) => field.type === "checkbox" || field.type === "radio";

function valueOf(field) {
  if (field.type === "file") return field.files.length ? fileMark(field.files[0]) : field.dataset.awaited;
  if (isTickable(field)) return field.checked;
  return field.value;
}

// A file that was optional must be chosen again too, or the form would be sent without it.
function askAgain(field, mark) {
  const isOptional = !field.required;
  const note = Object.assign(document.createElement("small"), { className: "failed", textContent: `Choose ${JSON.parse(mark).name} again` });
  if (isOptional) {
    const skip = Object.assign(document.createElement("button"), { type: "button", className: "plain", textContent: "or leave it out" });
    skip.addEventListener("click", () => field.dispatchEvent(new Event("change", { bubbles: true })));
    note.append(" ", skip);
  }
  field.dataset.awaited = mark;
  field.required = true;
  field.after(note);
  field.addEventListener("change", () => {
    note.remove();
    field.required = !isOptional;
  });
}

function fill(field, value) {
  if (isTickable(field)) field.checked = value;
  else if (field.type !== "file") field.value = value;
  else if (value) askAgain(field, value);
}

const fieldsOf = (form) => [...form.querySelectorAll("input, select, textarea")];
// These share their name with others.
const keyOf = (field) => (isTickable(field) || field.name === "class" ? `${field.name}=${field.value}` : field.name);

function remember() {
  const kept = forms.map((form) => ({
    parts: [...form.querySelectorAll("[data-swap]")].map(withoutResults),
    values: new Map(fieldsOf(form).map((field) => [keyOf(field), valueOf(field)])),
  }));
  try {
    history.replaceState({ owner, kept }, "");
  } catch {
    // Browsers limit how often this may be done, and the form must work nonetheless.
  }
}

function recall(form, { parts, values }) {
  form.querySelectorAll("[data-swap]").forEach((part, place) => (part.outerHTML = parts[place]));
  for (const field of fieldsOf(form)) {
    if (values.has(keyOf(field))) fill(field, values.get(keyOf(field)));
  }
}

// A browser's own memory goes by place, and would tick another model once their list has grown.
for (const form of forms) form.autocomplete = "off";

// A link to the page's own address keeps the entry, but must not bring the last patient's values.
const cameByLink = performance.getEntriesByType("navigation")[0].type === "navigate";
if (history.state?.owner === owner && !cameByLink) forms.forEach((form, place) => recall(form, history.state.kept[place]));
remember();
