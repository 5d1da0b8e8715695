// Keeps parts of a page live.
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
      const clock = answer.headers.get("X-Clock");
      if (clock) this.clockOffsetS = clock - performance.now() / 1000;
    } catch {
      // `whenLost` says so
    }
    if (turn !== this.turn) return;
    this.timer = setTimeout(() => this.refresh(), this.element.dataset.every);
    // Nothing moves under a finger.
    if (!this.element.matches(":active")) this.show(html);
  }

  // Shows this until the next `refresh`, whatever answer is on its way.
  pause(html) {
    clearTimeout(this.timer);
    this.turn = null;
    this.show(html);
  }

  show(html) {
    if (html !== this.shown) this.element.innerHTML = this.shown = html;
    this.onShow?.();
  }
}

const lives = [...document.querySelectorAll("[data-live]")].map((element) => new Live(element));
