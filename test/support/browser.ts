import { chromium } from "playwright-core";
import which from "which";

export async function launchBrowser() {
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
  return chromium.launch({ executablePath: await which("chromium"), args });
}
