import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { systemTool } from './debian';
import { onCleanup, ROOT } from './processes';

export async function startBrowser() {
  // No name resolves, so nothing leaves the machine.
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  const browser = await chromium.launch({ executablePath: systemTool('chromium'), args });
  onCleanup(() => browser.close());
  return browser;
}

/** A tab with cookies of its own. It records what it asks for, and in `complaints`, errors and whatever its CSP blocks. */
export async function openTab(browser, url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 900 }, locale: 'en-GB', ...options });
  context.setDefaultTimeout(60_000);
  const page = Object.assign(await context.newPage(), { asked: [], complaints: [] });
  page.on('request', (request) => page.asked.push(request.url()));
  page.on('pageerror', ({ message }) => page.complaints.push(message));
  page.on(
    'console',
    (message) => /Content Security Policy|Trusted/.test(message.text()) && page.complaints.push(message.text()),
  );
  await page.goto(url);
  return page;
}

/** What axe finds that is serious or critical. It is run by the debugger, since the page's CSP lets no script in. */
export async function violationsOn(page) {
  if (!(await page.evaluate('Boolean(window.axe)')))
    await page.evaluate(readFileSync(join(ROOT, 'node_modules/axe-core/axe.min.js'), 'utf8'));
  const { violations } = await page.evaluate('axe.run({ preload: false, resultTypes: ["violations"] })');
  return violations
    .filter(({ impact }) => ['serious', 'critical'].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 120)} ${nodes[0].failureSummary}`);
}
