import * as jose from 'jose';
import * as oidc from 'openid-client';
import { whyForbidden } from '../../domain/addresses';
import { Problem } from '../../domain/errors';
import type { IdentityProvider, Person } from '../../domain/identity';
import { messageOf } from '../../util/errors';
import { plain, sha256 } from '../../util/text';
import { iso, SECOND } from '../../util/time';
import type { OidcSettings } from './oidc-settings';
import { serviceClient } from './service-client';

const CLOCK_SKEW_SECONDS = 30;

type Claims = jose.JWTPayload;
type Fetch = (
  url: string,
  options: { method: string; headers: Record<string, string> | Headers; body?: unknown },
) => Promise<Response>;

/** The provider's calls heed the proxy and the address guard, as every other does. */
const guardedFetch =
  (env: NodeJS.ProcessEnv): Fetch =>
  async (url, { method, headers, body }) => {
    const { origin, pathname, search } = new URL(url);
    const why = whyForbidden(origin, 'service');
    if (why) throw new Error(`its address ${origin} ${why}`);
    const send = serviceClient(origin, env);
    const answer = await send({
      method,
      path: pathname + search,
      headers: Object.fromEntries(new Headers(headers)),
      body: body ?? undefined,
    });
    const kept = Object.entries(answer.headers).filter(
      (header): header is [string, string] => typeof header[1] === 'string',
    );
    return new Response(JSON.stringify(answer.body), { status: answer.status, headers: kept });
  };

/** Every provider must take "login". One that has a list of accounts may say so. */
function promptToChoose(config: oidc.Configuration): string {
  const supported = config.serverMetadata().prompt_values_supported;
  return Array.isArray(supported) && supported.includes('select_account') ? 'select_account' : 'login';
}

const refusalCodeOf = (error: unknown): string | undefined =>
  error instanceof oidc.ResponseBodyError || error instanceof oidc.AuthorizationResponseError ? error.error : undefined;

const REFUSALS: Partial<Record<string, string>> = {
  access_denied: 'The sign-in was cancelled or refused at the identity provider.',
  invalid_grant: 'The identity provider does not know that code, or it has been used. Sign in again.',
};

function problemOf(error: unknown, { issuer }: OidcSettings): Problem {
  if (error instanceof Problem) return error;
  const code = error instanceof oidc.WWWAuthenticateChallengeError ? 'invalid_client' : refusalCodeOf(error);
  if (code && Object.hasOwn(REFUSALS, code)) return new Problem(401, REFUSALS[code] ?? '');
  const { cause, error_description: description } = error as { cause?: unknown; error_description?: string };
  const what = code
    ? `refused fleetmend's request (${plain([code, description].filter(Boolean).join(': '))}). Check the client's id, secret and grant types`
    : `cannot be used: ${plain(messageOf(cause instanceof Error ? cause : error)).replace(/\.$/, '')}`;
  return new Problem(
    502,
    `The identity provider ${issuer} ${what}. API tokens, and sessions that have begun, still work.`,
  );
}

/** Why a token is refused, if the fault is the token's. */
function whyRefused(error: unknown): string | undefined {
  if (error instanceof jose.errors.JWTExpired) return `expired at ${iso((error.payload.exp ?? 0) * SECOND)}`;
  if (error instanceof jose.errors.JWTClaimValidationFailed) return `has a missing or wrong "${error.claim}" claim`;
  const { JWKSNoMatchingKey, JWSSignatureVerificationFailed, JOSENotSupported, JWSInvalid, JWTInvalid } = jose.errors;
  if ([JWKSNoMatchingKey, JWSSignatureVerificationFailed, JOSENotSupported].some((kind) => error instanceof kind))
    return "is not signed with one of the identity provider's keys";
  return error instanceof JWSInvalid || error instanceof JWTInvalid ? 'is not well formed' : undefined;
}

/** A claim may be nested, as in realm_access.roles, or have dots in its name, as a URL does. */
function groupsIn(claims: Claims, claim: string): string[] | undefined {
  const value =
    claims[claim] ?? claim.split('.').reduce<unknown>((part, key) => (part as Claims | undefined)?.[key], claims);
  return value ? [value].flat().filter((group) => typeof group === 'string') : undefined;
}

function personOf(claims: Claims, { groupsClaim }: OidcSettings): Person {
  const { sub: id = '', email, email_verified: isVerified, preferred_username: username } = claims;
  // Anyone may be able to choose an address that is not verified, and so be named as someone else.
  const name =
    [String(isVerified) !== 'false' && email, username].find((each) => typeof each === 'string' && each) ?? id;
  return {
    id,
    name: String(name)
      .replace(/[\p{C}\s]/gu, '_')
      .slice(0, 200),
    verifiedEmail: String(isVerified) === 'true' && typeof email === 'string' ? email.toLowerCase() : undefined,
    groups: groupsIn(claims, groupsClaim) ?? [],
    // Entra ID sends this in place of more than 200 groups.
    hasTooManyGroups: Object.hasOwn(Object(claims._claim_names), groupsClaim) || undefined,
  };
}

type Discovered = { config: oidc.Configuration; keys: jose.JWTVerifyGetKey };

/**
 * The library would encode "-", "." and "_" too. Google's client ids hold those, and it does not decode them.
 * A provider that does decode gets the same id and secret from this.
 */
const basicAuthentication =
  (secret = ''): oidc.ClientAuth =>
  (_server, { client_id: id }, _body, headers) =>
    headers.set('authorization', `Basic ${btoa([id, secret].map(encodeURIComponent).join(':'))}`);

async function discover(settings: OidcSettings, fetch: Fetch): Promise<Discovered> {
  const { issuer, clientId, clientSecret } = settings;
  const authenticate: oidc.ClientAuth = (server, ...rest) => {
    const takesBasic = server.token_endpoint_auth_methods_supported?.includes('client_secret_basic') ?? true;
    const method = !clientSecret ? oidc.None : takesBasic ? basicAuthentication : oidc.ClientSecretPost;
    method(clientSecret)(server, ...rest);
  };
  const config = await oidc.discovery(new URL(issuer), clientId, undefined, authenticate, {
    [oidc.customFetch]: fetch,
    // The guard allows plain HTTP on loopback alone.
    execute: issuer.startsWith('http:') ? [oidc.allowInsecureRequests] : [],
  });
  return {
    config,
    keys: jose.createRemoteJWKSet(new URL(config.serverMetadata().jwks_uri ?? ''), { [jose.customFetch]: fetch }),
  };
}

/** It calls the provider only when someone signs in, or shows one of its tokens. */
export function oidcProvider(settings: OidcSettings, env: NodeJS.ProcessEnv): IdentityProvider {
  const { clientId, groupsClaim, publicUrl } = settings;
  let known: Discovered | undefined;
  const asking =
    <A extends unknown[], R>(work: (provider: Discovered, ...args: A) => Promise<R>) =>
    async (...args: A): Promise<R> => {
      try {
        known ??= await discover(settings, guardedFetch(env));
        return await work(known, ...args);
      } catch (error) {
        throw problemOf(error, settings);
      }
    };

  const verified = asking(async ({ config, keys }, token: string): Promise<Claims> => {
    const refused = (why: string): Problem => new Problem(401, `The ID token ${why}.`);
    const { issuer } = config.serverMetadata();
    try {
      const { iss, aud = [], azp = clientId } = jose.decodeJwt(token);
      if (iss !== issuer) throw refused(`is from ${plain(String(iss))}, and this back end trusts ${issuer}`);
      if (![aud].flat().includes(clientId) || azp !== clientId)
        throw refused(
          `is addressed to ${plain(String(azp === clientId ? aud : azp))}, and not to this back end's client, ${clientId}`,
        );
      const checks = { requiredClaims: ['sub', 'exp'], clockTolerance: CLOCK_SKEW_SECONDS };
      return (await jose.jwtVerify(token, keys, checks)).payload;
    } catch (error) {
      const why = whyRefused(error);
      throw why ? refused(why) : error;
    }
  });

  async function signedIn(config: oidc.Configuration, tokens: oidc.TokenEndpointResponse): Promise<Person> {
    if (!tokens.id_token) throw new Error('it sent no ID token. Allow the client the scope openid');
    const claims = await verified(tokens.id_token);
    // Some providers keep these for their userinfo endpoint.
    const isShort = (!groupsIn(claims, groupsClaim) || !claims.email) && config.serverMetadata().userinfo_endpoint;
    const more = isShort ? await oidc.fetchUserInfo(config, tokens.access_token, claims.sub ?? '') : {};
    return personOf({ ...more, ...claims }, settings);
  }

  /** Some providers refuse a scope that they do not know. */
  function scopeOf(config: oidc.Configuration): string {
    const supported = config.serverMetadata().scopes_supported ?? ['email', 'profile'];
    const wanted = ['email', 'profile', 'groups'].filter((scope) => supported.includes(scope));
    return settings.scopes ?? ['openid', ...wanted].join(' ');
  }
  const stateOf = (secret: string): string => sha256(`state ${secret}`);
  const nonceOf = (secret: string): string => sha256(`nonce ${secret}`);

  return {
    publicUrl,
    authorizationUrl: asking(
      async ({ config }, redirectUri: string, secret: string, asksWho: boolean) =>
        oidc.buildAuthorizationUrl(config, {
          redirect_uri: redirectUri,
          scope: scopeOf(config),
          state: stateOf(secret),
          nonce: nonceOf(secret),
          code_challenge: await oidc.calculatePKCECodeChallenge(secret),
          code_challenge_method: 'S256',
          ...(asksWho && { prompt: promptToChoose(config) }),
        }).href,
    ),
    redeemCode: asking(async ({ config }, callback: URL, secret: string) => {
      if (callback.searchParams.get('state') !== stateOf(secret))
        throw new Problem(401, 'This is not the sign-in that this browser began last. Sign in again.');
      const checks = { pkceCodeVerifier: secret, expectedState: stateOf(secret), expectedNonce: nonceOf(secret) };
      return signedIn(config, await oidc.authorizationCodeGrant(config, callback, checks));
    }),
    async verify(token) {
      const claims = await verified(token);
      return { ...personOf(claims, settings), expiresAt: (claims.exp ?? 0) * SECOND };
    },
  };
}
