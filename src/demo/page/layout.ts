import { INFRA } from "../cast.ts";
import { STORIES } from "../stories.ts";
import { avatar, channelHtml, homeHtml, threadHtml } from "./conversation.ts";
import { html } from "./libraries.ts";
import { modalHtml } from "./modal.ts";
import { href, type Place } from "./place.ts";

const HTMX_CONFIG = JSON.stringify({
  allowEval: false,
  allowScriptTags: false,
  includeIndicatorStyles: false,
  // Until new content has settled, what is typed into it is not heard.
  defaultSettleDelay: 0,
});

const anyChange = ({ workspace }: Place) => String(workspace.revision);

/** The parts of the page that follow the workspace. A modal's version ignores messages, which would wipe typing. */
export const REGIONS = {
  channel: { render: channelHtml, version: anyChange },
  thread: { render: threadHtml, version: anyChange },
  home: { render: homeHtml, version: ({ workspace, user }: Place) => workspace.homes.get(user)?.hash ?? "" },
  modal: {
    render: (place: Place) => html`<div id="modal">!${modalHtml(place)}</div>`,
    version: ({ workspace, user }: Place) => workspace.modals.get(user)?.hash ?? "",
  },
};

/** Polls until its version is out of date, and is then replaced. */
export function regionHtml(name: keyof typeof REGIONS, place: Place): string {
  const { render, version } = REGIONS[name];
  const url = href(`live/${name}`, { channel: place.channel, thread: place.thread, seen: version(place) });
  return html`<div class="live" hx-get="${url}" hx-trigger="every 300ms" hx-target="this" hx-swap="outerHTML">
    <div hx-target="#overlay" hx-swap="innerHTML">!${render(place)}</div>
  </div>`;
}

export function pageHtml(place: Place, unmerged: string[]): string {
  const { workspace, channel, thread } = place;
  const title = channel ? `# ${workspace.nameOf(channel)}` : "tfchat · Home";
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="htmx-config" content="${HTMX_CONFIG}" />
        <title>tfchat demo</title>
        <link rel="icon" href="data:," />
        <link rel="stylesheet" href="../blocks.css" />
        <link rel="stylesheet" href="../page.css" />
        <script src="../htmx.js"></script>
        <script src="../page.js" defer></script>
      </head>
      <body hx-target="#overlay">
        !${sidebar(place, unmerged)}
        <main>
          <h1>${title}</h1>
          <div class="scroll ${channel ? "from-bottom" : ""}" tabindex="-1">
            !${regionHtml(channel ? "channel" : "home", place)}
          </div>
          !${channel ? composerHtml({ channel }) : ""}
        </main>
        !${channel && thread ? threadPane(place, channel) : ""} !${regionHtml("modal", place)}
        <div id="overlay"></div>
      </body>
    </html>`;
}

export function composerHtml(to: { channel: string; thread?: string | undefined }): string {
  const [label, example] = to.thread ? ["Reply", "@tfchat plan"] : ["Message", "/tf help"];
  return html`<form class="composer" hx-post="${href("say", to)}" hx-target="this" hx-swap="outerHTML">
    <input
      name="text"
      aria-label="${label}"
      placeholder="Try ${example}"
      autocomplete="off"
      required
      autofocus
    />
    <button class="primary">Send</button>
  </form>`;
}

export function noticeHtml(text: string): string {
  return html`<p
    class="notice"
    role="status"
    hx-get="nothing"
    hx-trigger="load delay:6s"
    hx-target="this"
    hx-swap="outerHTML"
  >
    ${text}
  </p>`;
}

function threadPane(place: Place, channel: string): string {
  return html`<aside aria-label="Thread">
    <h1>Thread <a href="${href("./", { channel })}" aria-label="Close the thread">×</a></h1>
    <div class="scroll from-bottom" tabindex="-1">!${regionHtml("thread", place)}</div>
    !${composerHtml({ channel, thread: place.thread })}
  </aside>`;
}

function sidebar({ workspace, user, channel, thread }: Place, unmerged: string[]): string {
  const link = (url: string, content: string, current: boolean) =>
    html`<a href="${url}" aria-current="${String(current)}">!${content}</a>`;
  const people = [...workspace.users].map(([id, { name }]) =>
    link(href(`../${id}/`, { channel, thread }), html`!${avatar(id, name)} ${name}`, id === user),
  );
  const channels = [...workspace.channels]
    .filter(([id]) => id.startsWith("C"))
    .map(([id, { name }]) => link(href("./", { channel: id }), html`# ${name}`, id === channel));
  const stories = Object.entries(STORIES).map(([name, { title, about, command, branch }]) => {
    const merge = html`<button hx-post="stories/${name}/merge" title="Merge ${branch} into main">
      Merge
    </button>`;
    return html`<li>
      <b>${title}</b> !${unmerged.includes(branch) ? merge : html`<small>merged</small>`}
      <p>${about}</p>
      <button class="command" hx-post="stories/${name}/run">/tf ${command}</button>
    </li>`;
  });
  return html`<nav>
    <h1>tfchat demo</h1>
    <h2>You are</h2>
    <div class="people">!${people}</div>
    <button class="menu" popovertarget="menu">Menu</button>
    <div id="menu" popover>
      !${channels} !${link("./", "tfchat · Home", !channel)}
      <h2>Stories for #${workspace.nameOf(INFRA)}</h2>
      <ul>
        !${stories}
      </ul>
    </div>
  </nav>`;
}
