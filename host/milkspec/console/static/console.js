// Keeps parts of a page live, and works the intake form without leaving the page.
"use strict";

const ANSWER_MS = 3000;
const PLAIN = { Accept: "text/plain" };

// An element that the server draws again and again. Its <template> stands in when it cannot.
class Live {
  constructor(element) {
    this.element = element;
    this.whenLost = element.querySelector("template").innerHTML;
    this.query = "";
    this.refresh();
    // A phone that wakes, or a page that Back restores, holds whatever was true when it left.
    document.addEventListener("visibilitychange", () => {
      this.show("");
      this.refresh();
    });
  }

  async refresh() {
    clearTimeout(this.timer);
    const turn = (this.turn = Symbol());
    if (document.hidden) return;
    let html = this.whenLost;
    try {
      const signal = AbortSignal.timeout(ANSWER_MS);
      const answer = await fetch(this.element.dataset.live + this.query, { headers: PLAIN, signal });
      if (answer.redirected) return location.assign(answer.url); // to the login
      if (answer.ok) html = await answer.text();
    } catch {
      // `whenLost` says so
    }
    if (turn !== this.turn) return;
    this.show(html);
    this.timer = setTimeout(() => this.refresh(), this.element.dataset.every);
  }

  show(html) {
    if (html !== this.shown) this.element.innerHTML = this.shown = html;
  }
}

function runIntake(form, screen) {
  const { supplier } = form.elements;
  const mistake = document.getElementById("mistake");
  const hasKeyboard = matchMedia("(pointer: fine)").matches;

  // Once the next farmer's turn has begun, the verdict on show is no longer theirs.
  function dismiss() {
    const shown = screen.element.querySelector("[data-result]");
    if (!shown) return;
    screen.query = "?" + new URLSearchParams({ dismissed: shown.dataset.result });
    shown.classList.add("unseen");
    screen.refresh();
  }

  async function send(sent) {
    const body = new URLSearchParams(new FormData(sent));
    const request = { method: "POST", body, headers: PLAIN, redirect: "manual" };
    try {
      const answer = await fetch(sent.action, { ...request, signal: AbortSignal.timeout(ANSWER_MS) });
      return answer.type === "opaqueredirect" ? "" : await answer.text();
    } catch {
      return "The console did not answer. Look under Results before you measure again.";
    }
  }

  let isSending = false;
  document.addEventListener("submit", async (event) => {
    if (event.defaultPrevented || !event.target.matches("[data-at-intake]")) return;
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    dismiss();
    mistake.textContent = await send(event.target);
    mistake.hidden = !mistake.textContent;
    isSending = false;
    if (mistake.hidden && event.target === form) form.reset();
    // Selected, so that the next scan replaces a refused ID and does not add to it.
    if (hasKeyboard || !mistake.hidden) supplier.select();
    else document.activeElement.blur(); // a phone's keyboard would cover the verdict
    screen.refresh();
  });

  form.addEventListener("input", () => {
    mistake.hidden = true;
    dismiss();
  });
  // A scanner types wherever the focus happens to be.
  document.addEventListener("keydown", (event) => {
    const isText = /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey;
    if (isText && !event.target.matches("input, select")) supplier.select();
  });
  if (hasKeyboard) supplier.focus();
}

const lives = [...document.querySelectorAll("[data-live]")].map((element) => new Live(element));
const delivery = document.getElementById("delivery");
if (delivery) runIntake(delivery, lives.find((live) => live.element.id === "screen"));
