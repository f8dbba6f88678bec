import { randomBytes } from "node:crypto";
import { extname } from "node:path";
import express, { type NextFunction, type Request, type Response, type Router } from "express";
import { z } from "zod";
import { messageOf } from "../../support/errors.ts";
import { ALICE, INFRA } from "../cast.ts";
import { closeServer, listenOnLoopback } from "../loopback.ts";
import type { SampleRepository } from "../sample-repository.ts";
import type { SlackStandIn } from "../slack/stand-in.ts";
import { STORIES, type Story } from "../stories.ts";
import * as actions from "./actions.ts";
import { noticeHtml, pageHtml, regionHtml, REGIONS } from "./layout.ts";
import { LIBRARY_FILES } from "./library-files.ts";
import { href, type Place } from "./place.ts";
import { PAGE_SCRIPT } from "./script.ts";
import { PAGE_CSS } from "./style.ts";

const HEADERS = {
  "content-security-policy":
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

const placeSchema = z.object({ channel: z.string().optional(), thread: z.string().optional() });

/** Serves the chat page on loopback. Every path starts with a random token, so other sites cannot drive it. */
export async function servePage(slack: SlackStandIn, sample: SampleRepository) {
  const { server, origin } = await listenOnLoopback();
  const root = `/${randomBytes(16).toString("hex")}`;
  const site = express.Router();
  site.get("/", (_, reply) => reply.redirect(href(`${root}/${ALICE}/`, { channel: INFRA })));
  site.get("/page.css", (_, reply) => reply.type("css").send(PAGE_CSS));
  site.get("/page.js", (_, reply) => reply.type("js").send(PAGE_SCRIPT));
  for (const { name, text } of LIBRARY_FILES)
    site.get(`/${name}`, (_, reply) => reply.type(extname(name)).send(text));
  for (const user of slack.workspace.users.keys()) site.use(`/${user}`, routesFor(user, slack, sample));

  const app = express();
  app.use((_, reply, next) => {
    reply.set(HEADERS);
    next();
  });
  app.use(root, express.urlencoded(), site);
  app.use((_, reply) => reply.status(404).type("text").send("Open the address that the demo printed."));
  app.use((error: unknown, _request: Request, reply: Response, _next: NextFunction) => {
    reply.set({ "hx-retarget": "#overlay", "hx-reswap": "innerHTML" }).send(noticeHtml(messageOf(error)));
  });
  server.on("request", app);
  return { url: `${origin}${root}/`, stop: () => closeServer(server) };
}

function routesFor(user: string, slack: SlackStandIn, sample: SampleRepository): Router {
  const { workspace } = slack;
  const routes = express.Router();
  const placeOf = (request: Request): Place => {
    const { channel, thread } = placeSchema.parse(request.query);
    return { workspace, user, channel, thread };
  };
  const perform = (action: actions.Action) => async (request: Request, reply: Response) => {
    const fields = { ...(request.body as actions.Fields | undefined), ...request.query };
    reply.send(await action(slack, placeOf(request), fields));
  };

  routes.get("/", async (request, reply) => {
    const place = placeOf(request);
    if (!place.channel) await slack.openHome(user);
    reply.send(pageHtml(place, await sample.unmergedBranches()));
  });
  for (const name of Object.keys(REGIONS) as (keyof typeof REGIONS)[]) {
    routes.get(`/live/${name}`, (request, reply) => {
      const place = placeOf(request);
      if (request.query.seen === REGIONS[name].version(place)) reply.sendStatus(204);
      else reply.send(regionHtml(name, place));
    });
  }
  routes.get("/files/:id", (request, reply, next) => {
    const file = slack.files().find(({ id }) => id === request.params.id);
    if (file) reply.type("text").send(file.content);
    else next();
  });
  routes.get("/nothing", (_, reply) => reply.send(""));
  routes.post("/say", perform(actions.say));
  routes.post("/click", perform(actions.click));
  routes.get("/modal/suggest", perform(actions.suggest));
  routes.post("/modal/choose", perform(actions.choose));
  routes.post("/modal/fill", perform(actions.fill));
  routes.post("/modal/submit", perform(actions.submit));
  routes.post("/modal/close", (_, reply) => {
    workspace.closeModal(user);
    reply.send("");
  });
  for (const [name, { command, branch }] of Object.entries<Story>(STORIES)) {
    routes.post(`/stories/${name}/run`, async (_, reply) => {
      await slack.command(user, INFRA, command);
      reply.set("hx-redirect", href("./", { channel: INFRA })).send("");
    });
    routes.post(`/stories/${name}/merge`, async (_, reply) => {
      await sample.merge(branch);
      reply.set("hx-refresh", "true").send("");
    });
  }
  return routes;
}
