// Set SCREENSHOTS to a folder to get a picture of each story. docs/demo.png is its risk.png, and needs an emoji font.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { STORIES } from "../../src/demo/stories.ts";
import { Bot } from "../support/bot.ts";
import { launchBrowser } from "../support/browser.ts";

const ON_A_TERMINAL = "--import=data:text/javascript,process.stdout.isTTY=true";
const DESKTOP = { width: 1200, height: 1080 };
const problems = [];
let demo: Bot, browser, page;

beforeAll(async () => {
  // The files that are shipped, where most tests run their bundle.
  vi.stubEnv("TFCHAT_BIN", join(process.env.TFCHAT_DIST, "cli/main.js"));
  demo = new Bot(["demo"], { PATH: process.env.PATH!, NODE_OPTIONS: ON_A_TERMINAL }, ".");
  browser = await launchBrowser();
  page = await browser.newPage({ viewport: DESKTOP });
  page.setDefaultTimeout(45_000);
  page.on("pageerror", (error) => problems.push(error.message));
  const ready = () => /open (http[\w:/.]+)/.exec(demo.output)?.[1] ?? (!demo.isRunning && demo.output);
  await page.goto(await vi.waitUntil(ready, { timeout: 100_000 }));
});
afterAll(() => Promise.all([browser.close(), demo.stop()]));

const lastCard = () => page.locator("main article").last();
const sees = (text, where = lastCard()) => where.getByText(text).first().waitFor();
const thread = () => page.locator("aside");
const navigate = (control) => Promise.all([page.waitForEvent("load"), control.click()]);
const follow = (name) => navigate(page.getByRole("link", { name }));
const openThread = () => navigate(lastCard().getByRole("link", { name: /\d repl/ }));
const tell = ({ command }) => navigate(page.getByRole("button", { name: `/tf ${command}` }));
const merge = ({ branch }) => navigate(page.getByTitle(`Merge ${branch}`));

async function picture(name) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`) });
}

async function approveAs(person) {
  await follow(person);
  await lastCard()
    .getByRole("button", { name: /^Approve/ })
    .click();
  await page.getByRole("alertdialog").getByRole("button").last().click();
}

test("the plain change has been played, to its result", async () => {
  expect(demo.output).toMatch(/@Alice.*Applied in .*1 added/);
  await openThread();
  await sees('assets_bucket = "assets-dev"', thread());
  await picture("plain");
});

test("a stale branch keeps the bucket that it never had", async () => {
  await tell(STORIES.stale);
  await sees("terraform_data.email_queue");
  await sees("1 to add, 0 to change, 0 to destroy");
  await openThread();
  await picture("stale");
  expect(problems).toEqual([]);
  await approveAs("Bob");
  await sees("Applied in");
  await merge(STORIES.stale);
  await follow("Alice");
});

test("a count shift is explained before it replaces databases", async () => {
  await tell(STORIES.countShift);
  await sees("3 to destroy");
  await follow("Bob");
  await sees("3 replies");
  await picture("count-shift");
  expect(problems).toEqual([]);
  await openThread();
  await sees("Paste any moved blocks", thread());
  await follow("Alice");
});

test("the one risky change among forty is named, on a phone's first screen too", async () => {
  await tell(STORIES.risk);
  await sees("41 to change");
  await follow("Bob");
  await sees(/\d repl/);
  const card = await lastCard().innerText();
  expect(card).toMatch(
    /Why: The platform team takes over the jobs[^]*deploy_policy.*Allows every action[^]*40 × /,
  );
  await page.setViewportSize({ width: 1100, height: 652 });
  await picture("risk");
  await page.setViewportSize({ width: 390, height: 844 });
  await picture("risk-phone");
  const [pane, risk] = await Promise.all(
    [page.locator("main .scroll"), lastCard().getByText("Allows every action")].map((part) =>
      part.boundingBox(),
    ),
  );
  expect(risk.y).toBeGreaterThan(pane.y);
  await page.setViewportSize(DESKTOP);
  await follow("Alice");
});

test("a module change finds both of its roots", async () => {
  await tell(STORIES.module);
  await lastCard()
    .getByRole("button", { name: /^Approve/ })
    .waitFor();
  for (const dir of ["aws/dev", "aws/prod"]) await sees(dir);
  await openThread();
  await sees("plans are ready", thread());
  await picture("module");
  await approveAs("Bob");
  await sees("2 applied");
  await picture("module-applied");
  expect(problems).toEqual([]);
  await follow("Alice");
});

test("drift is reported, and Home sums it all up", async () => {
  await tell(STORIES.drift);
  await sees("terraform_data.www");
  await picture("drift");
  await follow("Bob");
  await follow("Home");
  for (const text of ["infra aws/dns", "keep-logs-longer"]) await sees(text, page.locator("main"));
  await picture("home");
  expect(problems).toEqual([]);
});

test("Ctrl-C ends the demo and removes its files", async () => {
  const [, repository] = /sample repository is (\S+)\. /.exec(demo.output)!;
  expect(existsSync(repository)).toBe(true);
  expect(await demo.stop("SIGINT")).toBe(0);
  expect(existsSync(repository)).toBe(false);
});
