// Sends forms without leaving the page, so that a refusal keeps what was typed or chosen.
"use strict";

function showRefusal(form, words) {
  const notice = Object.assign(document.createElement("p"), {
    className: "notice warning refusal",
    role: "alert",
    textContent: words,
  });
  form.append(notice);
  notice.scrollIntoView({ block: "center" });
}

// Work that takes more than a moment says so in `data-wait`.
function showWait(element) {
  if (!element?.dataset.wait) return;
  element.parentNode.querySelector(":scope > .wait")?.remove();
  const notice = Object.assign(document.createElement("p"), {
    className: "notice wait",
    role: "status",
    textContent: element.dataset.wait,
  });
  element.after(notice);
}

async function sendForm(form, button) {
  const fields = new FormData(form, button);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action");
  form.querySelector(".refusal")?.remove();
  showWait(button);
  const buttons = [...form.querySelectorAll("button:enabled")];
  buttons.forEach((each) => (each.disabled = true));
  try {
    const answer = await fetch(address, { method: "POST", body, headers: { Accept: "text/plain" } });
    if (answer.redirected) return location.assign(answer.url);
    showRefusal(form, await answer.text());
  } catch {
    showRefusal(form, "The console did not answer. Check the connection, then try again.");
  }
  form.querySelector(".wait")?.remove();
  buttons.forEach((each) => (each.disabled = false));
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  const question = button?.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  if (form.getAttribute("method") !== "post" || form.matches("[data-at-intake]")) return;
  event.preventDefault();
  sendForm(form, button);
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-print]")) print();
  showWait(target.closest("a"));
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches("[data-sent-on-change]")) target.form.requestSubmit();
  const most = target.dataset.maxBytes;
  if (!most) return;
  const isTooLarge = target.files[0]?.size > most;
  target.setCustomValidity(isTooLarge ? `That is past the limit of ${most / 1e6} MB.` : "");
});
