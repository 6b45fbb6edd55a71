import { saveLogin } from '../../../cli/logins';
import { oidcProvider } from '../../../shared/adapters/http/oidc';
import { oidcSettingsOf } from '../../../shared/adapters/http/oidc-settings';
import { browser, startProvider } from '../../lab/oidc';
import { gatewayEvent } from '../../lab/workshop';
import { PUBLIC_URL } from '../back-end';

const PEOPLE = {
  'approver-1': { groups: ['approvers'] },
  'approver-2': { groups: ['approvers'] },
  'developer-1': { groups: ['shop-developers'] },
};

async function makeTokens({ call }) {
  const make = async (name, scopes, more) => (await call('POST', '/v1/tokens', { name, scopes, ...more })).token;
  const tokens = {
    api: await make('ci', ['approve']),
    team: await make('shop-ci', ['approve'], { team: 'shop', expiresInSeconds: 90 * 86_400 }),
    enrolment: await make('enrolment', ['enrol'], { namePattern: 'store-*', labels: { env: 'prod' } }),
    revoked: await make('revoked', ['read']),
  };
  await call('DELETE', '/v1/tokens/revoked');
  return tokens;
}

/** Makes API tokens, and signs people in at a real identity provider. Returns what each of them holds. */
export async function stageAccess({ shop, fromBrowser, dataDir }) {
  const { env } = await startProvider(PUBLIC_URL, PEOPLE);
  const provider = oidcProvider(oidcSettingsOf(env), env);
  shop.ports.identityProvider = async () => provider;
  const firstCookieOf = ({ cookies }) => cookies[0].split(';')[0];

  async function onCommandLine(person) {
    const { deviceCode, userCode, verificationUrl } = await shop.call('POST', '/v1/auth/device', {});
    const body = { request: verificationUrl.split('/').at(-1), userCode };
    const headers = { cookie: await inBrowser(person), origin: PUBLIC_URL };
    await shop.handlers.api(gatewayEvent('POST', '/v1/auth/device/confirm', body, headers), {});
    return (await shop.call('POST', '/v1/auth/device/token', { deviceCode })).token;
  }
  async function inBrowser(person) {
    const begun = await fromBrowser('GET', '/v1/auth/login');
    const { url } = await browser(person).visit(begun.headers.location, {
      stopAt: (each) => each.startsWith(PUBLIC_URL),
    });
    return firstCookieOf(await fromBrowser('GET', url.slice(PUBLIC_URL.length), { cookie: firstCookieOf(begun) }));
  }

  const tokens = await makeTokens(shop);
  const sessions = {};
  for (const person of Object.keys(PEOPLE)) sessions[person] = await onCommandLine(person);
  saveLogin(dataDir, PUBLIC_URL, sessions['approver-1']);
  const cookies = {
    person: await inBrowser('approver-1'),
    token: firstCookieOf(await fromBrowser('POST', '/v1/auth/session', { authorization: `Bearer ${tokens.api}` })),
  };
  return { tokens, sessions, cookies };
}

/** A sign-in link lasts only minutes, so it is made last. */
export const makeSignInLink = async ({ shop }, { sessions }) =>
  (await shop.call('POST', '/v1/auth/links', {}, sessions['approver-2'])).path;
