// Every page works without this script. It keeps a page up to date, signs in from a link,
// lets "/" reach the search field, and ties the session to this origin with the browser key.

/**
 * One message from the server. One that is empty says that the page is current.
 * @typedef {object} Update
 * @property {string} [html] The new content of <main>, which the server has escaped.
 * @property {string} [title]
 * @property {string} [trouble] Why the page cannot be brought up to date.
 * @property {boolean} [signedOut]
 * @property {boolean} [reconnect] The stream ends, and another is to be opened.
 */

/** The server sends a message every few seconds, so a longer silence is a dead connection. */
const SILENCE_MS = 20000;
const RETRY_MS = 1000;
/** How long Approve buttons stay disabled after the held steps have changed. */
const SETTLE_MS = 1000;
/** The name of the browser key, in local storage and as a header. */
const BROWSER_KEY = "setpoint-browser-key";

/**
 * @param {Node} node
 * @returns {string} The key by which a current node is matched with a new one.
 */
function identity(node) {
  return `${node.nodeName}#${node instanceof Element ? (node.getAttribute("id") ?? "") : ""}`;
}

/**
 * Changes a node's children into those of another in place, so that focus, selection,
 * scrolling and whatever is unfolded or half typed stay as they are.
 * @param {Node} current
 * @param {Node} wanted
 * @returns {void}
 */
function morphChildren(current, wanted) {
  const elements = (/** @type {Node} */ parent) => [...parent.childNodes].filter((node) => node instanceof Element);
  const needed = new Set(elements(wanted).map(identity));
  for (const old of elements(current)) {
    if (!needed.has(identity(old))) old.remove();
  }
  let next = current.firstChild;
  for (const child of [...wanted.childNodes]) {
    let match = next;
    while (child instanceof Element && match && identity(match) !== identity(child)) match = match.nextSibling;
    if (!match || identity(match) !== identity(child)) {
      current.insertBefore(child, next);
      continue;
    }
    // Moving the match would take its focus away, so the nodes before it are removed instead.
    while (next && next !== match) next = removed(next);
    next = match.nextSibling;
    morph(match, child);
  }
  while (next) next = removed(next);
}

/**
 * @param {ChildNode} node
 * @returns {ChildNode | null} The node that followed it.
 */
function removed(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

/**
 * @param {Node} current
 * @param {Node} wanted
 * @returns {void}
 */
function morph(current, wanted) {
  if (!(current instanceof Element && wanted instanceof Element)) {
    if (current.nodeValue !== wanted.nodeValue) current.nodeValue = wanted.nodeValue;
    return;
  }
  if (current.hasAttribute("data-keep")) return;
  for (const name of current.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
  morphChildren(current, wanted);
}

/**
 * Keeps a click that was meant for one held step from approving another that has just taken its place.
 * @param {HTMLElement} main
 * @returns {() => void} What to call after each update of the page.
 */
function guardApprovals(main) {
  const steps = () => [...main.querySelectorAll(".steps > li")].map((step) => step.id).join();
  let shown = steps();
  let settling = 0;

  function setButtons() {
    for (const button of main.querySelectorAll(".steps button")) button.toggleAttribute("disabled", settling !== 0);
  }

  return () => {
    if (shown !== steps()) {
      shown = steps();
      clearTimeout(settling);
      settling = setTimeout(() => {
        settling = 0;
        setButtons();
      }, SETTLE_MS);
    }
    setButtons();
  };
}

/**
 * Removes the notice of an action once the resource has changed again, as when someone else resumes it.
 * @param {HTMLElement} main
 * @returns {() => void} What to call after each update of the page.
 */
function expireNotice(main) {
  const noticeKey = () => main.querySelector("[data-notice-key]")?.getAttribute("data-notice-key");
  const noticed = noticeKey();
  return () => {
    if (noticeKey() !== noticed) document.getElementById("notice")?.remove();
  };
}

/**
 * Scrolls a graph that is wider than the page to the resource itself: at first, and whenever that moves.
 * @param {HTMLElement} main
 * @returns {() => void} What to call after each update of the page.
 */
function centreGraph(main) {
  let place = "";

  function centre() {
    const canvas = main.querySelector(".canvas");
    const root = canvas?.querySelector(".root");
    const now = `${canvas?.clientWidth} ${root?.parentElement?.getAttribute("transform")?.split(" ")[0]}`;
    if (canvas && root && now !== place) {
      const [frame, node] = [canvas.getBoundingClientRect(), root.getBoundingClientRect()];
      canvas.scrollLeft += node.left + node.width / 2 - (frame.left + frame.width / 2);
    }
    place = now;
  }

  centre();
  addEventListener("resize", centre);
  return centre;
}

/**
 * Tells the browser's other windows whose session its cookie now holds, if anyone's. A live page of
 * another session loads again, which ends its stream and leads to the sign-in or to the new session.
 * @param {string} session
 * @param {boolean} live
 * @returns {void}
 */
function shareSession(session, live) {
  const channel = new BroadcastChannel("setpoint-session");
  channel.postMessage(session);
  channel.onmessage = (message) => {
    if (live && message.data !== session) location.reload();
  };
}

/**
 * Asks for the page's own URL with the browser key. A redirect is not followed.
 * @param {string} accept
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
function fetchPage(accept, signal) {
  const headers = { Accept: accept, [BROWSER_KEY]: browserKey() || "none" };
  return fetch(location.pathname + location.search, { headers, signal: signal ?? null, redirect: "manual" });
}

/**
 * Replaces the placeholder that a navigation gets with the page itself.
 * @param {HTMLElement} placeholder
 * @returns {Promise<void>}
 */
async function loadPage(placeholder) {
  try {
    const response = await fetchPage("text/html");
    // The session has ended, so loading again leads to the sign-in.
    if (response.type === "opaqueredirect") return location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!page.getElementById("main")) throw new Error("a proxy has answered instead of the console");
    document.title = page.title;
    document.body.replaceWith(page.body);
  } catch {
    placeholder.textContent = "The console cannot be reached. This page will load once it can.";
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    return loadPage(placeholder);
  }
  // The browser has already tried to scroll, while the page was empty.
  if (history.state?.scrollY) scrollTo(0, history.state.scrollY);
  else document.getElementById(location.hash.slice(1))?.scrollIntoView();
  addEventListener("scrollend", () => history.replaceState({ scrollY }, ""));
}

/**
 * Reads the page's stream until it ends. An EventSource could not send the browser key.
 * @param {AbortSignal} signal
 * @param {(update: Update) => void} receive
 * @returns {Promise<void>}
 */
async function readUpdates(signal, receive) {
  const response = await fetchPage("text/event-stream", signal);
  if (!response.ok || !response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const events = (partial + chunk.value).split("\n\n");
    partial = events.pop() ?? "";
    for (const event of events) {
      if (!signal.aborted) receive(JSON.parse(event.slice("data: ".length)));
    }
  }
}

/**
 * Follows the page's own URL as a stream of updates, for as long as the page is in view.
 * @param {HTMLElement} main
 * @param {HTMLElement} connection Says in a word whether the page is live.
 * @param {HTMLElement} banner Says why it is not.
 * @returns {void}
 */
function keepLive(main, connection, banner) {
  /** @type {AbortController | undefined} */
  let stream;
  let timer = 0;
  let currentAt = new Date();
  const afterUpdate = [guardApprovals(main), expireNotice(main), centreGraph(main)];

  /** @param {string} trouble Empty while the page is live. */
  function show(trouble) {
    const word = trouble ? "Disconnected" : "Live";
    const text = trouble && `${trouble}. This page is as of ${currentAt.toLocaleTimeString()}, and will catch up by itself.`;
    if (connection.textContent !== word) connection.textContent = word;
    if (banner.textContent !== text) banner.textContent = text;
    connection.hidden = false;
    banner.hidden = !trouble;
    document.body.classList.toggle("disconnected", trouble !== "");
  }

  function close() {
    clearTimeout(timer);
    stream?.abort();
  }

  function lost() {
    close();
    show("The console cannot be reached");
    timer = setTimeout(open, RETRY_MS);
  }

  /** @param {Update} update */
  function receive(update) {
    clearTimeout(timer);
    if (update.signedOut) {
      close();
      location.reload();
      return;
    }
    if (update.reconnect) {
      close();
      timer = setTimeout(open, RETRY_MS);
      return;
    }
    timer = setTimeout(lost, SILENCE_MS);
    if (update.html) {
      morphChildren(main, new DOMParser().parseFromString(`<body>${update.html}`, "text/html").body);
      for (const follow of afterUpdate) follow();
      document.title = `${update.title} · Setpoint`;
    }
    if (!update.trouble) currentAt = new Date();
    show(update.trouble ?? "");
  }

  // A browser has six connections to an HTTP/1.1 server, so a hidden tab closes its stream.
  function open() {
    close();
    if (document.hidden) return;
    stream = new AbortController();
    const { signal } = stream;
    const ended = () => {
      if (!signal.aborted) lost();
    };
    readUpdates(signal, receive).then(ended, ended);
    timer = setTimeout(lost, SILENCE_MS);
  }

  document.addEventListener("visibilitychange", open);
  open();
}

/**
 * Takes a token out of the address bar, and sends it with the form.
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function signInFromLink(form) {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  const field = form.elements.namedItem("token");
  if (token === null || !(field instanceof HTMLInputElement)) return;
  history.replaceState(null, "", location.pathname + location.search);
  field.value = token;
  form.submit();
}

/**
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function focusSearch(event) {
  const field = document.querySelector("#filters [name=q]") ?? document.querySelector(".find input");
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (event.key === "/" && !typing && !event.ctrlKey && !event.metaKey && field instanceof HTMLInputElement) {
    event.preventDefault();
    field.focus();
    field.select();
  }
}

/**
 * Leaves empty filters out of the URL.
 * @param {FormDataEvent} event
 * @returns {void}
 */
function dropEmpty(event) {
  for (const [name, value] of [...event.formData]) {
    if (value === "") event.formData.delete(name);
  }
}

/**
 * The session records this key at the sign-in, and every page and action must repeat it. Unlike a
 * cookie, local storage is not shared with the host's other ports.
 * @returns {string} Empty if storage is turned off. The session then has no key, as in a browser without scripts.
 */
function browserKey() {
  try {
    const key = localStorage.getItem(BROWSER_KEY) ?? crypto.getRandomValues(new Uint32Array(8)).join("-");
    localStorage.setItem(BROWSER_KEY, key);
    return key;
  } catch {
    return "";
  }
}

/**
 * Adds the browser key to each POST.
 * @param {FormDataEvent} event
 * @returns {void}
 */
function addBrowserKey(event) {
  if (event.target instanceof HTMLFormElement && event.target.method === "post") event.formData.set("browserKey", browserKey());
}

const placeholder = document.getElementById("loading");
if (placeholder) await loadPage(placeholder);
// Before a sign-in link sends its form.
document.addEventListener("formdata", addBrowserKey, true);
const [main, connection, banner, signIn] = ["main", "connection", "stale", "signin"].map((id) => document.getElementById(id));
const live = main?.hasAttribute("data-live") ?? false;
if (live && main && connection && banner) keepLive(main, connection, banner);
if (document.body.dataset.session !== undefined) shareSession(document.body.dataset.session, live);
if (signIn instanceof HTMLFormElement) {
  signInFromLink(signIn);
  addEventListener("hashchange", () => signInFromLink(signIn));
}
// Back may bring a page back as it was left: with the next page's filter typed in, and an old notice.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  for (const form of document.forms) form.reset();
  document.getElementById("notice")?.remove();
});
document.addEventListener("keydown", focusSearch);
document.addEventListener("formdata", dropEmpty, true);
