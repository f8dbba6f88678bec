// A string, so that compiling the source is all that packaging needs.
const css = String.raw;

export const PAGE_CSS = css`
  :root {
    --ink: #1d1c1d;
    --soft: #616061;
    --line: #dddddf;
    --side: #221f3b;
    --accent: #5c4ee5;
    --link: #1264a3;
    --red: #c81e4e;
    --green: #007a5a;
    --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "Liberation Mono", monospace;
  }
  * {
    box-sizing: border-box;
  }
  body {
    display: flex;
    height: 100dvh;
    margin: 0;
    color: var(--ink);
    font:
      15px/1.45 -apple-system,
      "Segoe UI",
      Roboto,
      "Helvetica Neue",
      Arial,
      sans-serif;
  }
  h1,
  h2,
  p,
  ul,
  figure,
  pre {
    margin: 0;
    padding: 0;
  }
  a {
    color: var(--link);
    text-decoration: none;
  }
  small,
  .empty {
    color: var(--soft);
    font-size: 12px;
    font-weight: 400;
  }
  button,
  select,
  input,
  textarea {
    padding: 5px 12px;
    border: 1px solid #bbbabb;
    border-radius: 6px;
    background: white;
    color: var(--ink);
    font: inherit;
  }
  button {
    font-size: 13px;
    font-weight: 600;
    cursor: pointer;
  }
  button:hover {
    filter: brightness(0.95);
  }
  .primary {
    border-color: var(--green);
    background: var(--green);
    color: white;
  }
  .danger {
    border-color: var(--red);
    background: var(--red);
    color: white;
  }

  nav {
    flex: 0 0 300px;
    overflow-y: auto;
    padding: 12px;
    background: var(--side);
    color: #cfcce6;
  }
  /* With room for a sidebar, the menu is an ordinary part of it. */
  #menu {
    position: static;
    display: block;
    width: auto;
    padding: 0;
    border: 0;
    background: var(--side);
    color: inherit;
  }
  .menu {
    display: none;
  }
  nav h1 {
    padding: 0 8px;
    color: white;
    font-size: 18px;
  }
  nav h2 {
    padding: 14px 8px 4px;
    font-size: 11px;
    letter-spacing: 0.06em;
    text-transform: uppercase;
  }
  nav a {
    display: flex;
    align-items: center;
    gap: 8px;
    padding: 3px 8px;
    border-radius: 6px;
    color: inherit;
  }
  nav a:hover {
    background: #ffffff1a;
  }
  nav a[aria-current="true"] {
    background: var(--accent);
    color: white;
  }
  nav li {
    display: flow-root;
    padding: 6px 8px;
    font-size: 13px;
  }
  nav li b {
    color: white;
  }
  nav li p {
    margin: 1px 0 4px;
    font-size: 12px;
  }
  nav li small,
  nav li button {
    float: right;
    padding: 0 6px;
    border-color: #ffffff33;
    background: none;
    color: inherit;
    font-size: 11px;
  }
  nav li button:hover {
    background: #ffffff26;
  }
  nav li .command {
    float: none;
    width: 100%;
    padding: 4px 6px;
    background: #ffffff12;
    color: white;
    font: 11px var(--mono);
    text-align: left;
  }
  .people {
    display: flex;
    gap: 4px;
    margin-bottom: 12px;
  }
  .people a {
    flex: 1;
    padding: 6px 8px;
    font-weight: 600;
  }
  .people .avatar {
    width: 24px;
    height: 24px;
    font-size: 13px;
  }
  .avatar {
    display: grid;
    flex: none;
    place-items: center;
    width: 36px;
    height: 36px;
    border-radius: 8px;
    background: var(--accent);
    color: white;
    font-weight: 700;
  }
  .U0ALICE {
    background: #c2571a;
  }
  .U0BOB {
    background: #0b7f8a;
  }

  main,
  aside {
    display: flex;
    flex: 1;
    flex-direction: column;
    min-width: 0;
  }
  aside {
    border-left: 1px solid var(--line);
  }
  main > h1,
  aside > h1 {
    display: flex;
    justify-content: space-between;
    padding: 12px 20px;
    border-bottom: 1px solid var(--line);
    font-size: 17px;
  }
  aside > h1 a {
    color: var(--soft);
  }
  .scroll {
    flex: 1;
    overflow-y: auto;
    padding: 8px 0;
  }
  .scroll,
  .dialog {
    outline: none;
  }
  .from-bottom {
    display: flex;
    flex-direction: column-reverse;
  }
  aside .live {
    margin-bottom: auto;
  }
  .empty,
  .home {
    padding: 8px 20px;
  }
  .composer {
    display: flex;
    gap: 8px;
    padding: 8px 20px 20px;
  }
  .composer input {
    flex: 1;
    min-width: 0;
    padding: 10px 12px;
  }

  article {
    display: flex;
    gap: 10px;
    padding: 8px 20px;
  }
  article > div {
    flex: 1;
    min-width: 0;
  }
  .private {
    background: #f6f6f8;
  }
  .badge {
    padding: 1px 3px;
    border-radius: 3px;
    background: #e8e8e8;
    color: var(--soft);
    font-size: 10px;
    font-weight: 700;
  }
  .replies {
    display: inline-block;
    margin-top: 4px;
    font-size: 13px;
    font-weight: 600;
  }
  .rule {
    margin: 4px 20px;
    border-bottom: 1px solid var(--line);
    color: var(--soft);
    font-size: 13px;
  }
  .actions {
    display: flex;
    flex-wrap: wrap;
    gap: 8px;
    margin: 8px 0 4px;
  }
  .actions select,
  .with-accessory select {
    font-size: 13px;
  }
  .with-accessory {
    display: flex;
    align-items: center;
    gap: 8px;
    max-width: 720px;
  }
  .with-accessory > button {
    flex: none;
  }
  figure {
    max-width: 720px;
    margin-top: 6px;
    border: 1px solid var(--line);
    border-radius: 8px;
  }
  figcaption {
    overflow-wrap: anywhere;
    padding: 6px 10px;
    border-bottom: 1px solid var(--line);
    font-weight: 600;
  }
  figure pre {
    overflow-x: auto;
    padding: 8px 10px;
    font: 12px/1.5 var(--mono);
  }
  body #slack_blocks_to_jsx {
    max-width: 720px;
  }
  body #slack_blocks_to_jsx pre {
    margin-left: 0 !important;
    word-break: normal !important;
  }
  body #slack_blocks_to_jsx * {
    min-width: 0;
    overflow-wrap: anywhere !important;
  }
  #slack_blocks_to_jsx .slack_blocks_to_jsx__rich_text_section_element {
    display: block;
  }
  #slack_blocks_to_jsx .slack_link {
    color: var(--link);
  }

  .backdrop {
    position: fixed;
    inset: 0;
    z-index: 100;
    display: grid;
    place-items: center;
    background: #0009;
  }
  .dialog {
    width: min(520px, 92vw);
    max-height: 90dvh;
    overflow-y: auto;
    padding: 22px 24px;
    border-radius: 10px;
    background: white;
    overflow-wrap: anywhere;
  }
  .dialog h2 {
    margin-bottom: 10px;
    font-size: 21px;
  }
  .dialog footer {
    display: flex;
    justify-content: flex-end;
    gap: 10px;
    margin-top: 20px;
  }
  .dialog footer button {
    padding: 7px 16px;
    font-size: 15px;
  }
  .field {
    display: grid;
    gap: 4px;
    margin-top: 14px;
  }
  .field > * {
    min-width: 0;
  }
  .field label {
    font-weight: 600;
  }
  .chosen,
  .suggestions {
    display: flex;
    flex-wrap: wrap;
    gap: 4px;
  }
  .chosen:not(:has(*)),
  .suggestions:empty {
    display: none;
  }
  .chosen button {
    border-color: #e3f1f9;
    background: #e3f1f9;
    color: var(--link);
  }
  .suggestions button {
    font-weight: 400;
  }
  .error {
    color: var(--red);
  }
  .notice {
    position: fixed;
    top: 16px;
    left: 50%;
    z-index: 200;
    padding: 10px 16px;
    border-radius: 8px;
    background: var(--ink);
    color: white;
    transform: translateX(-50%);
    width: max-content;
    max-width: 92vw;
  }

  @media (max-width: 1000px) {
    body:has(> aside) > main {
      display: none;
    }
  }
  @media (max-width: 720px) {
    body {
      flex-direction: column;
    }
    nav {
      display: flex;
      flex: 0 0 52px;
      align-items: center;
      gap: 8px;
      padding: 0 8px;
    }
    nav h1 {
      flex: 1;
      padding: 0 4px;
      font-size: 15px;
      white-space: nowrap;
    }
    nav > h2,
    #menu:not(:popover-open) {
      display: none;
    }
    .people {
      margin: 0;
    }
    .people a {
      gap: 5px;
    }
    .menu {
      display: block;
      padding: 8px 10px;
    }
    #menu {
      position: fixed;
      inset: 52px 0 0;
      height: auto;
      padding: 8px;
    }
    #menu a,
    #menu button {
      padding: 8px;
    }
    main,
    aside {
      min-height: 0;
      border: 0;
    }
    main > h1,
    aside > h1,
    article,
    .composer,
    .home {
      padding: 8px 12px;
    }
    aside > h1 a {
      margin: -8px -12px;
      padding: 8px 16px;
    }
    article > .avatar {
      width: 24px;
      height: 24px;
      font-size: 12px;
    }
    .actions button {
      padding: 8px 12px;
    }
    /* Safari zooms in on a field with smaller type. */
    input,
    select,
    textarea {
      font-size: 16px;
    }
  }
`;
