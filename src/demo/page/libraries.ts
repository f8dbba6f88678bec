// The packages that only the page uses. They are devDependencies: scripts/bundle-page.mjs puts them into this module.
export { html } from "ghtml";
export { createElement } from "react";
export { renderToStaticMarkup } from "react-dom/server";
export { Message } from "slack-blocks-to-jsx";
