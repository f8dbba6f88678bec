import { readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect } from "vitest";

const ON_A_TERMINAL = "--import=data:text/javascript,process.stdout.isTTY=true";

/** Runs the demo of an installed tfchat, which has none of the page's packages, and reads its page. */
export async function expectWholePage(
  tfchat: string,
  options: { cwd: string; env?: Record<string, string> },
) {
  const main = await realpath(tfchat);
  for (const name of ["react", "slack-blocks-to-jsx", "htmx.org", "ghtml"]) {
    const search = `require.resolve(${JSON.stringify(name)}, { paths: [${JSON.stringify(main)}] })`;
    // Not in this process, to which the test runner lends the checkout's packages.
    await expect(execa("node", ["-e", search], { env: { NODE_PATH: "" } })).rejects.toThrow("Cannot find");
  }
  const notices = await readFile(join(main, "../../demo/page/LICENSES.txt"), "utf8");
  for (const name of ["react-dom", "micromark", "htmx.org"]) expect(notices).toContain(`\n${name} `);

  const demo = execa("node", [ON_A_TERMINAL, main, "demo"], { ...options, stdin: "ignore", reject: false });
  try {
    const url = await new Promise<string>((resolve, reject) => {
      let output = "";
      demo.stdout.on("data", (chunk) => {
        const found = /open (http:\/\/[\d.:]+\/\w+\/)/.exec((output += chunk));
        if (found) resolve(found[1]!);
      });
      void demo.then(({ stderr }) => reject(new Error(`The demo ended: ${stderr}`)));
    });
    const get = async (path: string) => (await fetch(url + path)).text();
    expect(await get("")).toMatch(/class="[^"]*slack_blocks_to_jsx[^]*Applied/);
    expect(await get("htmx.js")).toContain("hx-trigger");
    expect(await get("blocks.css")).toContain("slack_blocks_to_jsx");
  } finally {
    demo.kill("SIGINT");
    await demo;
  }
}
