import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { BIN, cleanEnv } from './fleetmend';
import { listening, start } from './processes';

// It has much to say against using its development defaults.
for (const level of ['info', 'warn']) {
  const log = console[level];
  console[level] = (...words) => String(words[0]).includes('oidc-provider') || log(...words);
}
const { default: Provider } = await import('oidc-provider');

const [CLIENT_ID, CLIENT_SECRET] = ['fleetmend-lab.example', 'lab client secret: with+odd&characters'];

/** A real OpenID provider. `people` gives each login's claims, and any password will do. */
export async function startProvider(publicUrl, people, { isPublicClient, ...settings } = {}) {
  const { privateKey } = await generateKeyPair('RS256', { extractable: true });
  const lab = { isDown: false, requests: [] };
  const server = createServer((request, response) => {
    lab.requests.push(request.url);
    if (request.url === '/token') lab.authorization = request.headers.authorization;
    return lab.isDown ? response.destroy() : handle(request, response);
  });
  const issuer = `http://127.0.0.1:${await listening(server)}`;
  const handle = new Provider(issuer, {
    clients: [
      {
        client_id: CLIENT_ID,
        ...(isPublicClient ? { token_endpoint_auth_method: 'none' } : { client_secret: CLIENT_SECRET }),
        redirect_uris: [`${publicUrl}/v1/auth/callback`],
        grant_types: ['authorization_code'],
      },
    ],
    jwks: { keys: [{ ...(await exportJWK(privateKey)), kid: 'lab' }] },
    pkce: { required: () => true },
    claims: { email: ['email', 'email_verified'], profile: ['preferred_username'], groups: ['groups', 'realm'] },
    cookies: { keys: ['lab'] },
    ttl: Object.fromEntries(['AccessToken', 'Grant', 'IdToken', 'Interaction', 'Session'].map((kind) => [kind, 600])),
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.com`, ...people[sub] }) }),
    ...settings,
  }).callback();

  return Object.assign(lab, {
    issuer,
    env: {
      FLEETMEND_PUBLIC_URL: publicUrl,
      FLEETMEND_OIDC_ISSUER: issuer,
      FLEETMEND_OIDC_CLIENT_ID: CLIENT_ID,
      ...(!isPublicClient && { FLEETMEND_OIDC_CLIENT_SECRET: CLIENT_SECRET }),
    },
    idToken: (claims, key = privateKey) =>
      new SignJWT({ iss: issuer, aud: CLIENT_ID, sub: 'robot', exp: Math.floor(Date.now() / 1000) + 600, ...claims })
        .setProtectedHeader({ alg: 'RS256', kid: 'lab' })
        .sign(key),
  });
}

/** Keeps cookies, follows redirects, and fills in the provider's forms as one person. */
export function browser(login) {
  const jars = new Map();
  const self = {
    /** Every Set-Cookie header that it has been sent. */
    setCookies: [],
    async fetch(url, { headers, ...options } = {}) {
      const jar = jars.get(new URL(url).origin) ?? new Map();
      jars.set(new URL(url).origin, jar);
      const cookie = [...jar].map((pair) => pair.join('=')).join('; ');
      const response = await fetch(url, {
        ...options,
        redirect: 'manual',
        headers: { ...(cookie && { cookie }), ...headers },
      });
      for (const header of response.headers.getSetCookie()) {
        const [, name, value] = /^([^=]+)=([^;]*)/.exec(header);
        jar[value ? 'set' : 'delete'](name, value);
        self.setCookies.push(header);
      }
      return response;
    },
    /** Goes on until a page has no form, or until the next URL is one that `stopAt` takes. */
    async visit(first, { stopAt = () => false } = {}) {
      for (let [url, options] = [first, undefined]; !stopAt(url); ) {
        const response = await self.fetch(url, options);
        const [location, text] = [response.headers.get('location'), await response.text()];
        const action = /<form[^>]* action="([^"]+)"/.exec(text)?.[1];
        if (!location && (!action || /class="red"/.test(text))) return { url, status: response.status, text };
        const hidden = [...text.matchAll(/<input type="hidden" name="(\w+)" value="([^"]*)"/g)].map(
          ([, ...pair]) => pair,
        );
        const body = new URLSearchParams({
          ...Object.fromEntries(hidden),
          login,
          password: 'any',
        });
        [url, options] = [new URL(location ?? action, url).href, location ? undefined : { method: 'POST', body }];
        self.next = url;
      }
      return { url: self.next };
    },
  };
  return self;
}

/** Starts the real "fleetmend login", and gives the address and the code that it prints. */
export async function beginLogin(url, dataDir) {
  const running = await start(process.execPath, [BIN, 'login', url, '--data-dir', dataDir], { env: cleanEnv() });
  const printed = () => /open (\S+) and enter the code (\S+)\./.exec(running.output);
  const [, link, userCode] = await running.until(printed, 'it gave a link');
  return { running, link, userCode };
}

/** Runs "fleetmend login" to its end, and enters its code as the console would for a person. */
export async function logIn(url, person, dataDir) {
  const [{ running, link, userCode }, its] = [await beginLogin(url, dataDir), browser(person)];
  const { origin, pathname } = new URL((await its.visit(link)).url);
  const body = JSON.stringify({ request: pathname.split('/').at(-1), userCode });
  const answer = await its.fetch(`${origin}/v1/auth/device/confirm`, { method: 'POST', body, headers: { origin } });
  if (!answer.ok) throw new Error(await answer.text());
  return { code: await running.exited, output: running.output };
}
