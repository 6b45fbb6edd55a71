import { hash, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { systemTool } from './debian';
import { onCleanup, ROOT } from './processes';

/** With `site`, its `host` leads to loopback, and its `cert` is the one certificate that the browser trusts there. */
export async function startBrowser(site) {
  // No other name resolves, so nothing leaves the machine.
  const names = `${site ? `MAP ${site.host} 127.0.0.1, ` : ''}MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`;
  const args = ['--disable-gpu', '--disable-quic', `--host-resolver-rules=${names}`];
  if (site) {
    const key = new X509Certificate(site.cert).publicKey.export({ type: 'spki', format: 'der' });
    args.push(`--ignore-certificate-errors-spki-list=${hash('sha256', key, 'base64')}`);
  }
  const browser = await chromium.launch({ executablePath: systemTool('chromium'), args });
  onCleanup(() => browser.close());
  return browser;
}

/** A tab with cookies of its own. It records what it asks for, and in `complaints`, errors and whatever its CSP blocks. */
export async function openTab(browser, url, { beforeOpening, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 900 }, locale: 'en-GB', ...options });
  context.setDefaultTimeout(60_000);
  const page = Object.assign(await context.newPage(), { asked: [], complaints: [] });
  page.on('request', (request) => page.asked.push(request.url()));
  page.on('pageerror', ({ message }) => page.complaints.push(message));
  page.on(
    'console',
    (message) => /Content Security Policy|Trusted/.test(message.text()) && page.complaints.push(message.text()),
  );
  await beforeOpening?.(page);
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

/** How many bytes of the console's own files the page has fetched, as they were sent. */
export const bytesOfFiles = (page) =>
  page.evaluate(() =>
    [...performance.getEntriesByType('navigation'), ...performance.getEntriesByType('resource')]
      .filter(({ name }) => !name.includes('/v1/'))
      .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0),
  );
