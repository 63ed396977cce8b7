"use strict";
const main = document.querySelector("main");
const MEMBERS_AT_ONCE = 100;
const POLL_MILLISECONDS = 500;

function dataOf(element) {
  return JSON.parse(element.querySelector(":scope > script").textContent);
}

async function loadPlotly() {
  const bytes = Uint8Array.from(atob(document.getElementById("plotly").textContent), (byte) => byte.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const script = document.createElement("script");
  script.textContent = await new Response(unpacked).text();
  document.head.append(script);
  script.remove();
}

function drawCharts() {
  return Promise.all([...main.querySelectorAll(".chart")].map((chart) => {
    const { data, layout } = dataOf(chart.parentElement);
    return Plotly.react(chart, data, layout, { responsive: true, displayModeBar: false });
  }));
}

function listMembers(topic, members) {
  const list = topic.querySelector("ol");
  const more = topic.querySelector("button");
  more.onclick = () => {
    for (const [title, byline] of members.slice(list.children.length, list.children.length + MEMBERS_AT_ONCE)) {
      const item = list.appendChild(document.createElement("li"));
      item.append(title, " ", Object.assign(document.createElement("small"), { textContent: byline }));
    }
    more.hidden = list.children.length === members.length;
  };
  list.replaceChildren();
  more.onclick();
}

function enableSearch() {
  const search = document.getElementById("search");
  if (!search) return;
  const topics = [...main.querySelectorAll("article")].map((topic) => [topic, dataOf(topic)]);
  search.oninput = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const [topic, members] of topics) {
      const found = members.filter((member) => words.every((word) => member.join(" ").toLowerCase().includes(word)));
      topic.hidden = words.length > 0 && found.length === 0;
      topic.querySelector("details").open = words.length > 0;
      topic.querySelector("summary").textContent = words.length ? `${found.length} found` : "Members";
      listMembers(topic, found);
    }
  };
  search.oninput();
}

// A chart keeps its element from one state to the next, and the button stays as it is, so that nothing flickers.
function showState(body) {
  const fresh = [...new DOMParser().parseFromString(body, "text/html").body.children];
  const keys = (elements) => [...elements].map((element) => element.dataset.key).join("\n");
  if (keys(fresh) !== keys(main.children)) return main.replaceChildren(...fresh);
  [...main.children].forEach((old, place) => {
    if (old.querySelector(".chart")) old.querySelector("script").replaceWith(fresh[place].querySelector("script"));
    else if (old.dataset.key !== "stop") old.replaceWith(fresh[place]);
  });
}

async function followFit() {
  main.addEventListener("click", ({ target }) => {
    if (target.id !== "stop") return;
    target.disabled = true;
    fetch("stop", { method: "POST" }).catch(() => {});
  });
  while (main.querySelector("[data-live]")) {
    try {
      showState(await (await fetch("state")).text());
    } catch {
      main.querySelector(".answer").textContent = "The command has ended. Its terminal says how.";
      return main.querySelector("[data-key=stop]").remove();
    }
    await drawCharts();
    if (main.querySelector("[data-live]")) await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
  }
  document.title = `${main.querySelector("h1").textContent} · shardlearn`;
}

(async () => {
  await loadPlotly();
  await drawCharts();
  await followFit();
  enableSearch();
  document.body.dataset.ready = "";
})();
