// "Locum Logbook". The search of the fleet's page. logbook.js comes after it, and is there by the first keystroke.
"use strict";

function offerPackages(box) {
  const LIMIT = 500;
  const [input, status] = [box.querySelector("input"), box.querySelector("[role=status]")];
  const [found, flawed] = ["found", "flawed"].map((id) => document.getElementById(id));
  const { words, versions } = fleetPackages;
  const spelt = (name) => name.toLowerCase().replace(/[-_.]+/g, "-");
  const names = versions.map(([name]) => spelt(name));
  const counted = (total, one, many) => `${total.toLocaleString("en")} ${total === 1 ? one : many}`;

  function line([[name, ecosystem, version], place]) {
    const [repository, lock, use, flaws] = place.map((number) => words[number]);
    const cells = [["", `${name} ${version || "(not pinned)"}`], ["", repository], ["quiet", lock], ["", use], ["late", flaws]];
    const made = Object.assign(document.createElement("tr"), { title: ecosystem });
    made.append(...cells.map(([className, text]) => element("td", className, text)));
    return made;
  }

  input.addEventListener("input", () => {
    const [, asked, version] = input.value.trim().match(/^(@?[^@=\s]*)[@=\s]*v?(.*)$/);
    const name = spelt(asked);
    // A name that is held in full hides the longer ones that contain it.
    const isNamed = names.includes(name) ? (each) => each === name : (each) => each.includes(name);
    const isVersion = (held) => !held || held.replace(/^v/, "").startsWith(version);
    const fitting = name ? versions.filter((each, at) => isNamed(names[at]) && isVersion(each[2])) : [];
    const hits = fitting.flatMap((each) => each[3].map((place) => [each, place]));
    [found.hidden, flawed.hidden] = [!hits.length, Boolean(name)];
    found.tBodies[0].replaceChildren(...hits.slice(0, LIMIT).map(line));
    const repositories = new Set(hits.map(([, place]) => place[0])).size;
    const total = `${counted(hits.length, "place", "places")} in ${counted(repositories, "repository", "repositories")}`;
    status.textContent = !name ? "" : hits.length > LIMIT ? `${total}; these are the first ${LIMIT}.` : `${total}.`;
  });
  box.hidden = false;
}

document.querySelectorAll(".packages").forEach(offerPackages);
