import { whyForbidden } from '../../domain/addresses';

export interface OidcSettings {
  issuer: string;
  clientId: string;
  /** Unset for a public client. */
  clientSecret?: string;
  groupsClaim: string;
  scopes?: string;
  publicUrl?: string;
}

function address(env: NodeJS.ProcessEnv, variable: string): string | undefined {
  const value = env[variable]?.trim();
  const why = value && whyForbidden(value, 'service');
  if (why) throw new Error(`${variable} ${why}.`);
  return value || undefined;
}

export function publicUrlOf(env: NodeJS.ProcessEnv): string | undefined {
  const given = address(env, 'FLEETMEND_PUBLIC_URL');
  if (given && new URL(given).pathname !== '/')
    throw new Error('FLEETMEND_PUBLIC_URL must have no path, because fleetmend needs a host name of its own.');
  return given && new URL(given).origin;
}

/** Nothing if single sign-on is not set up. It throws if it is set up in part, or wrongly. */
export function oidcSettingsOf(env: NodeJS.ProcessEnv): OidcSettings | undefined {
  const setting = (name: string): string | undefined => env[`FLEETMEND_OIDC_${name}`]?.trim() || undefined;
  const issuer = address(env, 'FLEETMEND_OIDC_ISSUER');
  const clientId = setting('CLIENT_ID');
  const clientSecret = setting('CLIENT_SECRET');
  if (!issuer && !clientId && !clientSecret) return undefined;
  if (!issuer || !clientId)
    throw new Error(`Single sign-on needs FLEETMEND_OIDC_${issuer ? 'CLIENT_ID' : 'ISSUER'} too.`);
  if (issuer.includes('/.well-known/'))
    throw new Error('FLEETMEND_OIDC_ISSUER must be the issuer itself, without /.well-known/openid-configuration.');
  const publicUrl = publicUrlOf(env);
  return {
    issuer,
    clientId,
    clientSecret,
    publicUrl,
    groupsClaim: setting('GROUPS_CLAIM') ?? 'groups',
    scopes: setting('SCOPES'),
  };
}
