import { proxyFor } from '../../shared/adapters/http/proxy';

test.each([
  ['https://api.example.com', '', true],
  ['http://api.example.com', '', false],
  ['https://api.example.com', '*', false],
  ['https://api.example.com', 'localhost, .Example.com', false],
  ['https://api.example.com', 'example.com:443', false],
  ['https://api.example.com', 'example.com:8443', true],
  ['https://example.com', '.example.com', true],
  ['https://badexample.com', 'example.com', true],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://192.0.2.7', '198.51.100.0/24,192.0.2.0/99', true],
  ['https://[2001:db8::1]', '2001:db8::1', false],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
])('%s with NO_PROXY=%s goes through the proxy: %s', (url, NO_PROXY, isProxied) => {
  expect(proxyFor(new URL(url), { https_proxy: 'proxy.example:3128', NO_PROXY })?.href).toBe(
    isProxied ? 'http://proxy.example:3128/' : undefined,
  );
});

test('a proxy that cannot be used is refused, without its password', () => {
  expect(() => proxyFor(new URL('https://a.example'), { HTTPS_PROXY: 'ftp://a:hunter2@b' })).toThrow(
    /^HTTPS_PROXY must be an http, https or socks5 URL\.$/,
  );
});
