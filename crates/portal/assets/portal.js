// Every page works without this. It asks before what cannot be undone, keeps a form from being
// sent twice, and follows a job while it is in the queue.
"use strict";

const MOST_OUTPUT = 1 << 20;

addEventListener("submit", (event) => {
  const form = event.target;
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.dataset.sent || (question && !confirm(question))) {
    event.preventDefault();
  } else if (form.method === "post") {
    form.dataset.sent = "yes";
  }
});

addEventListener("pageshow", () => {
  for (const form of document.forms) delete form.dataset.sent;
});

const output = document.getElementById("output");
if (output && !location.search.includes("offset")) output.scrollTop = output.scrollHeight;

async function follow(live) {
  const url = new URL(live.href);
  if (output) url.searchParams.set("offset", output.dataset.end);
  const response = await fetch(url);
  if (response.redirected) return location.reload();
  const news = await response.json();
  const hasAppeared = news.output && document.getElementById("no-output");
  if (news.state !== live.dataset.state || hasAppeared) return location.reload();
  if (!output || !news.output) return;
  const wasAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
  output.textContent = (output.textContent + news.output.text).slice(-MOST_OUTPUT);
  output.dataset.end = news.output.end;
  if (wasAtEnd) output.scrollTop = output.scrollHeight;
}

const live = document.getElementById("live");
if (live) {
  const look = async () => {
    // A centre that is restarting is simply asked again.
    if (!document.hidden) await follow(live).catch(() => {});
    setTimeout(look, live.dataset.pause * 1000);
  };
  setTimeout(look, live.dataset.pause * 1000);
}
