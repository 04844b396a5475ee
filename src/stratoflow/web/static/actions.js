// The buttons that change something.
import { on, refresh, show, whenDrawn } from "./page.js";

const notice = document.querySelector("#notice");
const ofProgram = (name) => `/programs/${encodeURIComponent(name)}`;
let latestLook = 0;

async function call(method, path, body) {
  const response = await fetch(`/api/v1${path}`, { method, body });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// One click is one action, however impatient the hand.
async function attempt(control, action) {
  if (control.isBusy) return;
  control.isBusy = true;
  notice.hidden = true;
  document.body.classList.add("busy");
  try {
    await action();
  } catch (error) {
    notice.firstChild.textContent = error instanceof TypeError ? "The job manager does not answer." : error.message;
    notice.hidden = false;
  } finally {
    control.isBusy = false;
    document.body.classList.remove("busy");
  }
}

function go(path) {
  location.assign(path);
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

async function launch(form, purpose) {
  const fields = Object.fromEntries(new FormData(form));
  const body = JSON.stringify({ program: form.dataset.program, ...fields });
  const own = ++latestLook;
  // A typed script is checked even before it is run, so that an error is shown at its line.
  if (purpose !== "run" || "text" in fields) {
    const look = await call("POST", `/plans?optimized=${purpose === "explain"}`, body);
    const { failure } = look.outcome;
    if (own !== latestLook) return;
    if (purpose === "preview" || (purpose === "run" ? failure?.line : failure)) {
      return show({ plan: [look.id], node: [], open: [] });
    }
    if (purpose === "explain") return go(`/plans/${look.id}`);
  }
  return go(`/jobs/${(await call("POST", "/jobs", body)).id}`);
}

on("submit", "form[data-program]", (form, event) => {
  event.preventDefault();
  const purpose = event.submitter?.value ?? "preview";
  attempt(event.submitter ?? form, () => launch(form, purpose));
});

whenDrawn(() => {
  const form = document.querySelector("form[data-unseen]");
  if (form) attempt(form, () => launch(form, "preview"));
});

on("change", "[data-upload]", (input) =>
  attempt(input, async () => {
    const files = [...input.files];
    input.value = "";
    for (const file of files) {
      const most = input.dataset.upload;
      if (file.size > most) throw new Error(`${file.name} is larger than the limit of ${most / 1e6} MB`);
      await call("PUT", ofProgram(file.name), file);
    }
    if (files.length) await go(`/programs?${new URLSearchParams({ name: files.at(-1).name })}`);
  }),
);

on("click", "[data-delete]", (button) => {
  const name = button.dataset.delete;
  if (!confirm(`Delete ${name}? Its jobs stay in the history.`)) return;
  attempt(button, () => call("DELETE", ofProgram(name)).then(() => go("/programs")));
});

on("click", "[data-run-plan]", (button) =>
  attempt(button, () => call("POST", `/plans/${button.dataset.runPlan}/run`).then((job) => go(`/jobs/${job.id}`))),
);

on("click", "[data-cancel]", (button) =>
  attempt(button, () => call("POST", `/jobs/${button.dataset.cancel}/cancel`).then(refresh)),
);

on("click", "[data-tab]", (link, event) => {
  event.preventDefault();
  show({ tab: [link.dataset.tab] });
});

on("change", "[data-run]", (select) => show({ run: [select.value], node: [], open: [] }));

on("click", "#notice button", () => (notice.hidden = true));
