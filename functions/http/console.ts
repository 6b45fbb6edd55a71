import { gzipSync } from 'node:zlib';
import type { ApiPorts } from '../../shared/domain/ports';
import type { Request, Response } from './index';

/** The console draws each of these itself, from one document. */
const PAGES = /^\/(?:$|(?:faults|clusters|add-cluster|patches|credentials|audit|policy|login)(?:\/|$))/;
const API = /^\/(?:v1\/|assets\/|metrics$)/;
const ASSETS = /^\/assets\/([\w-]+\.(js|css|svg))$/;

const TYPES: Record<string, string> = {
  html: 'text/html',
  js: 'text/javascript',
  css: 'text/css',
  svg: 'image/svg+xml',
};

const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  ...['base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((directive) => `${directive} 'none'`),
  // With no policy to make one, no string can become markup.
  "require-trusted-types-for 'script'",
].join('; ');

const HEADERS = {
  'content-security-policy': POLICY,
  'x-frame-options': 'DENY',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  vary: 'accept-encoding',
};

function file({ headers }: Request, text: string, extension: string): Response {
  const isZipped = /\bgzip\b(?!;\s*q=0(?:\.0*)?(?:,|$))/.test(headers['accept-encoding'] ?? '');
  return {
    headers: {
      ...HEADERS,
      'content-type': `${TYPES[extension]}; charset=utf-8`,
      // An asset's name holds its hash.
      'cache-control': extension === 'html' ? 'no-cache' : 'public, max-age=31536000, immutable',
      ...(isZipped && { 'content-encoding': 'gzip' }),
    },
    body: isZipped ? gzipSync(text).toString('base64') : text,
    isBase64Encoded: isZipped,
  };
}

/** Nothing unless the request is for the console. Its files are public: all that it shows comes from the API. */
export async function consoleResponse(ports: ApiPorts, request: Request): Promise<Response | undefined> {
  const { rawPath, requestContext } = request;
  // A person who mistypes an address gets the console's "no such page", and not the API's JSON.
  const isLost = !PAGES.test(rawPath) && !API.test(rawPath) && Boolean(request.headers.accept?.includes('text/html'));
  const [, name, extension = 'html'] =
    ASSETS.exec(rawPath) ?? (PAGES.test(rawPath) || isLost ? [rawPath, 'index.html'] : []);
  const text =
    name && ['GET', 'HEAD'].includes(requestContext.http.method) ? (await ports.consoleFiles())[name] : undefined;
  if (text === undefined) return undefined;
  return { ...file(request, text, extension), statusCode: isLost ? 404 : 200 };
}
