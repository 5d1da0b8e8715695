// Works the intake form without leaving the page, as fast as a barcode scanner can type.
"use strict";

const SEND_MS = 8000; // longer than the console accepts a request for
const SCANNED_KEY_MS = 80; // a scanner's keys come closer together than this, and a hand's do not
const DOUBLE_READ_MS = 1000;
const DOUBLE_TAP_MS = 500;
const QUESTION = 422;
const UNAVAILABLE = 409;

class Intake {
  constructor(form, screen) {
    this.form = form;
    this.screen = screen;
    this.boxes = [...form.querySelectorAll("input, select")];
    this.supplier = form.elements.supplier;
    this.litres = form.elements.litres;
    this.mistake = document.getElementById("mistake");
    this.question = document.getElementById("question");
    this.hasKeyboard = matchMedia("(pointer: fine)").matches;
    this.queue = Promise.resolve();
    this.sending = 0;
    this.pageId = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36).slice(0, 9);
    this.cans = 0;
    this.litresKeys = [];

    screen.onShow = () => this.screenShown();
    document.addEventListener("submit", (event) => this.submitted(event));
    document.addEventListener("keydown", (event) => this.keyPressed(event));
    document.addEventListener("click", (event) => this.clicked(event), true);
    form.addEventListener("input", (event) => this.typed(event));
    if (this.hasKeyboard) this.supplier.focus();
  }

  get isTyping() {
    return Boolean(this.supplier.value || this.litres.value);
  }

  // The form is emptied before anything is sent, so the next scan starts clean however slow that is.
  submitted(event) {
    const sent = event.target;
    if (event.defaultPrevented || !sent.matches("[data-at-intake]")) return;
    event.preventDefault();
    const body = new URLSearchParams(new FormData(sent));
    const isTyped = sent === this.form;
    if (isTyped) {
      const scanned = CSS.escape(this.supplier.value.trim().toLowerCase());
      const answer = this.question.querySelector(`[data-scanned="${scanned}"]`);
      const isDoubleRead = !this.restored && this.repeatsLast(body, event.timeStamp);
      body.set("delivery", this.restored?.get("delivery") ?? `${this.pageId}-${++this.cans}`);
      this.form.reset();
      this.restored = null;
      if (isDoubleRead) return;
      if (answer) return answer.form.requestSubmit();
    }
    if (this.screen.clockOffsetS) body.set("sent", this.screen.clockOffsetS + performance.now() / 1000);
    const unanswered = isTyped && this.question.firstChild && this.asked.get("supplier");
    this.say(unanswered && unanswered !== body.get("supplier") ? `${unanswered} was not measured: its question got no answer.` : "");
    this.question.replaceChildren();
    if (this.hasKeyboard) this.supplier.focus();
    else document.activeElement.blur(); // a phone's keyboard would cover the verdict

    this.sending += 1;
    this.screen.pause(document.getElementById("sending").innerHTML);
    this.queue = this.queue.then(() => this.send(sent.action, body, isTyped));
  }

  repeatsLast(body, time) {
    const last = this.lastEntry;
    this.lastEntry = { body, time };
    const adds = (name) => body.get(name) && body.get(name) !== last.body.get(name);
    return last && time - last.time < DOUBLE_READ_MS && !this.boxes.some((box) => adds(box.name));
  }

  async send(address, body, isTyped) {
    let status = 0;
    let words = "The console did not answer. Once it does, look at the list before you measure again.";
    try {
      const signal = AbortSignal.timeout(SEND_MS);
      const answer = await fetch(address, { method: "POST", body, headers: PLAIN, redirect: "manual", signal });
      words = answer.type === "opaqueredirect" ? "" : await answer.text();
      status = answer.status;
    } catch {
      // `words` says so
    }
    const who = body.get("supplier");
    if (!words) {
      this.screen.query = "";
    } else if (status === QUESTION) {
      this.question.innerHTML = words;
      this.asked = body;
    } else {
      this.say(who && status ? `${who} has not been measured. ${words}` : words);
      if (status === UNAVAILABLE) this.onceReady = `${who || "That"} has not been measured yet. Put the right tube in, then try again.`;
      if (isTyped) this.restore(body);
    }
    if (--this.sending === 0) this.screen.refresh();
  }

  // Puts a refused entry back, unless the next one has begun. A scan then replaces its ID.
  restore(body) {
    if (this.isTyping) return;
    for (const box of this.boxes) box.value = body.get(box.name) ?? "";
    this.restored = body;
    this.supplier.select();
  }

  typed({ target }) {
    // The litres and the kind of milk that were put back are not the next farmer's.
    if (this.restored && target === this.supplier) this.boxes.slice(1).forEach((box) => (box.value = ""));
    if (target === this.supplier) this.restored = null;
    else this.restored?.delete("delivery");
    this.dismissVerdict();
  }

  // A scanner types wherever the focus happens to be.
  keyPressed(event) {
    const isText = /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey;
    if (event.target === this.litres) this.takeScanFromLitres(event, isText);
    else if (isText && event.target !== this.supplier) this.supplier.select();
  }

  takeScanFromLitres({ key, timeStamp }, isText) {
    if (timeStamp - this.litresKeys.at(-1)?.timeStamp > SCANNED_KEY_MS) this.litresKeys = [];
    if (isText) this.litresKeys.push({ key, timeStamp });
    const scan = this.litresKeys.map((each) => each.key).join("");
    if (key === "Enter" && scan && !this.supplier.value && this.litres.value.endsWith(scan)) {
      this.litres.value = this.litres.value.slice(0, -scan.length);
      this.supplier.value = scan;
    }
  }

  clicked(event) {
    const last = this.lastClick;
    this.lastClick = event;
    // The first tap has moved the buttons, so the second would land on another farmer's.
    const isSameSpot = last && Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < 30;
    const isDouble = event.detail && isSameSpot && event.timeStamp - last.timeStamp < DOUBLE_TAP_MS;
    if (isDouble && event.target.closest("[data-live], #question")) return event.preventDefault();
    if (event.target.closest("[data-change]")) {
      this.question.replaceChildren();
      this.restore(this.asked);
    }
  }

  screenShown() {
    if (this.isTyping || this.question.firstChild) this.dismissVerdict();
    if (this.onceReady && this.screen.element.querySelector("[data-idle]")) this.say(this.onceReady);
  }

  // Once the next farmer's turn has begun, the verdict on show is no longer theirs.
  dismissVerdict() {
    const shown = this.screen.element.querySelector("[data-result]");
    if (!shown) return;
    this.screen.query = "?" + new URLSearchParams({ dismissed: shown.dataset.result });
    this.screen.pause("");
    this.screen.refresh();
  }

  say(words) {
    this.onceReady = null;
    this.mistake.textContent = words;
    this.mistake.hidden = !words;
  }
}

const deliveryForm = document.getElementById("delivery");
if (deliveryForm) new Intake(deliveryForm, lives.find((live) => live.element.id === "screen"));
