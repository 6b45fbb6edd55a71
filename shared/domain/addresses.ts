import { BlockList, isIP } from 'node:net';
import * as z from 'zod';
import { isLoopback } from '../util/hosts';

const METADATA_HOSTS = [
  'metadata',
  'metadata.google.internal',
  'metadata.goog',
  'instance-data',
  'instance-data.ec2.internal',
];

const SCHEME_RULES = {
  server: 'must be an https URL',
  proxy: 'must be an http, https or socks5 URL',
  service: 'must be an https URL. Plain HTTP is for loopback only',
};

/** Link-local and unspecified addresses, and the clouds' metadata services outside those ranges. */
export function isForbiddenAddress(address: string): boolean {
  const list = new BlockList();
  list.addSubnet('169.254.0.0', 16);
  list.addSubnet('0.0.0.0', 8);
  list.addAddress('100.100.100.200');
  list.addSubnet('fe80::', 10, 'ipv6');
  list.addSubnet('fd00:ec2::', 32, 'ipv6');
  list.addAddress('::', 'ipv6');
  const family = isIP(address);
  return family !== 0 && list.check(address, family === 6 ? 'ipv6' : 'ipv4');
}

/** Why fleetmend will not call this URL, if it will not. Names are checked again each time they are resolved. */
export function whyForbidden(text: string, role: keyof typeof SCHEME_RULES): string | undefined {
  if (!URL.canParse(text)) return 'must be a URL';
  const { protocol, hostname, username, password, search, hash } = new URL(text);
  const mayBePlain = { server: false, proxy: true, service: isLoopback(hostname) }[role];
  const schemes = ['https:', ...(mayBePlain ? ['http:'] : []), ...(role === 'proxy' ? ['socks5:'] : [])];
  if (!schemes.includes(protocol)) return SCHEME_RULES[role];
  if (search || hash || (role !== 'proxy' && (username || password))) return 'must have no user, query or fragment';
  const host = hostname.replace(/^\[|[\].]$/g, '');
  return isForbiddenAddress(host) || METADATA_HOSTS.includes(host)
    ? 'must not be a link-local or metadata address'
    : undefined;
}

export const urlSchema = (role: keyof typeof SCHEME_RULES, maxLength: number): z.ZodString =>
  z
    .string()
    .max(maxLength)
    .superRefine((text, context) => {
      const why = whyForbidden(text, role);
      if (why) context.addIssue(why);
    });
