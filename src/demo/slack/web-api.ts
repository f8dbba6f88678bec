import { unescape } from "node:querystring";
import { setTimeout as sleep } from "node:timers/promises";
import express, { type Request, type Response as Reply } from "express";
import * as chat from "./chat-api.ts";
import { listGroups, userInfo } from "./directory-api.ts";
import { Faults } from "./faults.ts";
import { channelHistory, threadReplies } from "./history.ts";
import { ResponseUrls } from "./response-urls.ts";
import { Uploads } from "./uploads.ts";
import { newId, SlackError, type Args } from "./validation.ts";
import { Views } from "./views.ts";
import { BOT, TEAM, type Workspace } from "./workspace.ts";

interface Method {
  scope?: string;
  call: (args: Args) => object;
}

type Handler = (args: Args, id: string, request: Request) => object | void;

/** Everything that an app sends to Slack over HTTP: API calls, uploads and `response_url` replies. */
export class WebApi {
  readonly app = express();
  readonly faults = new Faults();
  readonly views: Views;
  readonly responseUrls: ResponseUrls;
  readonly botToken = newId("xoxb-1-");
  readonly appToken = newId("xapp-1-");
  /** Granted to the bot token; at first, all that the methods below need. */
  readonly scopes = new Set([
    "commands",
    "app_mentions:read",
    "groups:read",
    "channels:history",
    "groups:history",
  ]);
  /** Calls that were refused for a reason other than a planned fault. */
  readonly rejections: { method: string; error: string; detail: string }[] = [];
  readonly #methods: Map<string, Method>;

  constructor(o: {
    workspace: Workspace;
    origin: string;
    newSocketUrl: () => string;
    onRequest: (method: string, body: string) => void;
  }) {
    const { workspace, origin } = o;
    const uploads = new Uploads(workspace, origin);
    this.views = new Views(workspace);
    this.responseUrls = new ResponseUrls(workspace, origin);
    const identity = { team: TEAM.domain, team_id: TEAM.id, user: BOT.name, user_id: BOT.userId };
    const methods: Record<string, Method> = {
      "auth.test": {
        call: () => ({
          ...identity,
          enterprise_id: workspace.enterprise,
          bot_id: BOT.botId,
          url: `${origin}/`,
        }),
      },
      "apps.connections.open": { call: () => ({ url: o.newSocketUrl() }) },
      "chat.postMessage": { scope: "chat:write", call: (args) => chat.postMessage(workspace, args) },
      "chat.postEphemeral": { scope: "chat:write", call: (args) => chat.postEphemeral(workspace, args) },
      "chat.update": { scope: "chat:write", call: (args) => chat.updateMessage(workspace, args) },
      "chat.delete": { scope: "chat:write", call: (args) => chat.deleteMessage(workspace, args) },
      "conversations.history": { call: (args) => channelHistory(workspace, this.scopes, args) },
      "conversations.replies": { call: (args) => threadReplies(workspace, this.scopes, args) },
      "conversations.info": {
        scope: "channels:read",
        call: (args) => chat.conversationInfo(workspace, args),
      },
      "conversations.members": {
        scope: "channels:read",
        call: (args) => chat.conversationMembers(workspace, args),
      },
      "usergroups.users.list": {
        scope: "usergroups:read",
        call: (args) => chat.groupMembers(workspace, args),
      },
      "usergroups.list": { scope: "usergroups:read", call: (args) => listGroups(workspace, args) },
      "users.info": { scope: "users:read", call: (args) => userInfo(workspace, args) },
      "files.getUploadURLExternal": { scope: "files:write", call: (args) => uploads.begin(args) },
      "files.completeUploadExternal": { scope: "files:write", call: (args) => uploads.complete(args) },
      "views.open": { call: (args) => this.views.open(args) },
      "views.update": { call: (args) => this.views.update(args) },
      "views.publish": { call: (args) => this.views.publish(args) },
    };
    this.#methods = new Map(Object.entries(methods));
    for (const { scope } of this.#methods.values()) if (scope) this.scopes.add(scope);

    const route = (path: string, handle: Handler, name?: string) =>
      this.app.post(path, express.raw({ type: () => true, limit: "1gb" }), async (request, reply) => {
        const id = String(request.params.id);
        const body = (request.body as Buffer | undefined) ?? Buffer.alloc(0);
        const sent = body.toString();
        o.onRequest(name ?? id, request.is("urlencoded") ? unescape(sent.replaceAll("+", " ")) : sent);
        const args = await argumentsOf(request, body);
        await this.#answer(name ?? id, args, reply, name ? 404 : 200, () => handle(args, id, request));
      });
    route("/api/:id", (args, method, request) => this.#call(method, args, request));
    route("/respond/:id", (args, id) => this.responseUrls.use(id, args), "response_url");
    route("/upload/:id", (args, id) => uploads.receive(id, String(args.body)), "upload");
  }

  #call(name: string, args: Args, request: Request): object {
    const method = this.#methods.get(name);
    if (!method) throw new SlackError("unknown_method");
    const token = request.get("authorization")?.replace(/^Bearer /, "") ?? args.token;
    if (!token) throw new SlackError("not_authed");
    if (token !== this.botToken && token !== this.appToken) throw new SlackError("invalid_auth");
    if ((token === this.appToken) !== (name === "apps.connections.open")) {
      throw new SlackError("not_allowed_token_type");
    }
    if (method.scope && !this.scopes.has(method.scope)) throw new SlackError("missing_scope", method.scope);
    return method.call(args);
  }

  async #answer(method: string, args: Args, reply: Reply, refusalStatus: number, act: () => object | void) {
    const { down, delayMs, retryAfterSeconds } = this.faults;
    if (delayMs > 0) await sleep(delayMs, undefined, { ref: false });
    if (down) return reply.sendStatus(503);
    const planned = this.faults.take(method, args);
    const fault = planned?.replace(/-after-accepting$/, "");
    const fail = () => {
      if (fault === "hangup") return reply.destroy();
      if (fault === "500") return reply.sendStatus(500);
      if (fault !== "429") return reply.status(refusalStatus).json({ ok: false, error: fault });
      reply.status(429).set("retry-after", String(retryAfterSeconds));
      return reply.json({ ok: false, error: "ratelimited" });
    };
    reply.set("x-oauth-scopes", [...this.scopes].join(","));
    if (fault && fault === planned) return fail();
    try {
      const result = act();
      return fault ? fail() : reply.json({ ok: true, ...result });
    } catch (error) {
      if (!(error instanceof SlackError)) throw error;
      this.rejections.push({ method, error: error.code, detail: error.detail });
      const response_metadata = error.detail ? { messages: [`[ERROR] ${error.detail}`] } : undefined;
      return reply.status(refusalStatus).json({ ok: false, error: error.code, response_metadata });
    }
  }
}

async function argumentsOf(request: Request, body: Buffer): Promise<Args> {
  if (body.length === 0) return {};
  if (request.is("json")) return JSON.parse(body.toString()) as Args;
  if (request.is("application/octet-stream")) return { body: body.toString() };
  const headers = { "content-type": request.get("content-type") ?? "" };
  const args: Args = {};
  for (const [name, value] of await new Response(new Uint8Array(body), { headers }).formData()) {
    args[name] = typeof value === "string" ? value : await value.text();
  }
  return args;
}
