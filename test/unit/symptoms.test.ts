import { explain } from '../../cli/commands/explain';
import { scan } from '../../shared/findings/scanner';
import { SIGNS } from '../../shared/findings/wordings/signs';

const inLog = (line) => scan(`${line}\n`, true).map(({ fact }) => fact);
const pasted = (text) => scan(text).map(({ fact }) => fact);
const malformed = (problem, variable) => ({ kind: 'secret-value-malformed', problem, variable });
const sign = (name) => ({ kind: 'workload-failing', sign: name });
const cases = (...groups) => groups.flatMap(([fact, ...lines]) => lines.map((line) => [line, fact]));

/** Stands where a client prints the value. */
const VALUE = 'hunter2';

test.each(
  cases(
    [
      { kind: 'password-refused' },
      'pq: password authentication failed for user "orders"',
      "ERROR 1045 (28000): Access denied for user 'orders'@'192.0.2.4' (using password: YES)",
      "mssql: login error: Login failed for user 'orders'.",
      'ORA-01017: invalid username/password; logon denied',
      'MongoServerError: Authentication failed.',
      'auth error: unable to authenticate using mechanism "SCRAM-SHA-256"',
      'ReplyError: WRONGPASS invalid username-password pair or user is disabled.',
      'redis.exceptions.ResponseError: invalid username-password pair',
      '(error) NOAUTH Authentication required.',
      'Exception (403) Reason: "username or password not allowed"',
      '403 (ACCESS-REFUSED) with message "ACCESS_REFUSED - Login was refused using authentication mechanism PLAIN"',
      'org.apache.kafka.common.errors.SaslAuthenticationException: no',
      'KafkaJSSASLAuthenticationError: SASL SCRAM SHA512 authentication failed: no',
      'connect: nats: Authorization Violation',
    ],
    [
      malformed('header'),
      `Post "https://pay.example": net/http: invalid header field value "Bearer ${VALUE}\\n" for key Authorization`,
      `ValueError: Invalid header value b'Bearer ${VALUE}\\n'`,
      `httpx.LocalProtocolError: Illegal header value b'${VALUE}\\n'`,
      `InvalidHeader: Invalid leading whitespace, reserved character(s), or return character(s) in header value: '${VALUE}\\n'`,
      'TypeError [ERR_INVALID_CHAR]: Invalid character in header content ["X-Key"]',
      `java.lang.IllegalArgumentException: Illegal character(s) in message header value: ${VALUE}`,
      'java.lang.IllegalArgumentException: Unexpected char 0x0a at 14 in Authorization value',
      'called `Result::unwrap()` on an `Err` value: InvalidHeaderValue',
      'builder error: failed to parse header value',
      'curl: (43) A libcurl function was given a bad argument',
    ],
    [
      malformed('url'),
      `parse "postgres://a:${VALUE}\\n@db": net/url: invalid control character in URL`,
      `http.client.InvalidURL: URL can't contain control characters. '/?key=${VALUE}\\n'`,
      'TypeError: Request path contains unescaped characters',
      'curl: (3) URL rejected: Malformed input to a URL function',
    ],
    [malformed('base64'), 'signing key: illegal base64 data at input byte 8', 'binascii.Error: Incorrect padding'],
    [
      malformed('pem'),
      'tls: failed to find any PEM data in key input',
      'error:0909006C:PEM routines:get_name:no start line',
    ],
    [
      malformed('empty', 'PAY_KEY'),
      'PAY_KEY is required',
      'Error: environment variable "PAY_KEY" is not set',
      'panic: PAY_KEY environment variable must not be empty',
      'Missing required environment variable: PAY_KEY',
      '/start.sh: line 3: PAY_KEY: parameter null or not set',
      "KeyError: 'PAY_KEY'",
    ],
    [
      { kind: 'key-pair-mismatch' },
      'loading the secret failed: tls: private key does not match public key',
      'Error: error:05800074:x509 certificate routines::key values mismatch',
      'ssl.SSLError: [X509: KEY_VALUES_MISMATCH] (_ssl.c:3900)',
    ],
    [
      { kind: 'key-pair-mismatch', namespace: 'shop', name: 'edge' },
      'Secret shop/edge must hold a usable pair: tls: private key does not match public key',
      'error="tls: private key does not match public key" secret=shop/edge',
    ],
  ),
)('a symptom is read from a log and from pasted text, without the value: %s', (line, fact) => {
  expect([inLog(line), pasted(line)]).toEqual([[fact], [fact]]);
  expect(JSON.stringify(scan(line))).not.toContain(VALUE);
});

test.each([
  ...SIGNS.map(({ example, facts }) => [example, ...facts({ file: '/etc/keys/tls.crt' }, example)]),
  ...cases(
    [
      { kind: 'workload-failing', file: '/keys/bot.pem' },
      "FileNotFoundError: [Errno 2] No such file or directory: '/keys/bot.pem'",
      "Error: ENOENT: no such file or directory, open '/keys/bot.pem'",
      'java.io.FileNotFoundException: /keys/bot.pem (No such file or directory)',
    ],
    [
      sign('unauthorized'),
      'urllib.error.HTTPError: HTTP Error 401: Unauthorized',
      'Request failed with status code 401',
      'curl: (22) The requested URL returned error: 401',
      'sync stopped: invalid token',
      'Error: Invalid API key provided',
      'GET https://git.example/user: Bad credentials',
      'smtp: authentication failed',
      'An error occurred (InvalidAccessKeyId) when calling the ListBuckets operation',
      'api error SignatureDoesNotMatch',
    ],
    [
      sign('forbidden'),
      'wget: server returned error: HTTP/1.1 403 Forbidden',
      'unexpected status 403',
      'Reason: Forbidden',
    ],
    [
      sign('certificate'),
      'Get "https://pay.example": x509: certificate signed by unknown authority',
      '[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed',
      'ValidatorException: PKIX path building failed',
      'curl: (35) TLS connect error: error:0A000410',
    ],
  ),
])("a sign counts only in a pod's log: %s", (line, fact) => {
  expect([inLog(line), pasted(line)]).toEqual([[fact], []]);
});

test.each([
  ['Failed to watch *v1.Pod: Unauthorized', 'token-rejected'],
  ['403 Forbidden: User "system:serviceaccount:ops:robot" cannot get path "/metrics"', 'rbac-denied'],
  ['authentication failed: WRONGPASS', 'password-refused'],
])('a sign gives way to a more exact fact on its line: %s', (line, kind) => {
  expect(inLog(line).map((fact) => fact.kind)).toEqual([kind]);
});

test.each([
  'INFO: 192.0.2.7:4000 - "POST /login HTTP/1.1" 401 Unauthorized',
  'level=warn client_ip=192.0.2.7 msg="invalid password"',
  '{"status":401,"path":"/login"}',
  'processed 401 orders, and skipped 403',
  'exit code 4013',
  'status code 403: pods "big" is forbidden: exceeded quota: small',
  'user_name is required',
  'LOG_LEVEL is not set, using the default',
  "SyntaxError: invalid token '<'",
  'password changed for user 7',
  'Could not assume role with OIDC: Not authorized to perform sts:AssumeRoleWithWebIdentity',
  "AADSTS700213: No matching federated identity record found for presented assertion subject 'repo:shop/site:ref:refs/heads/main'",
])('nothing is made of: %s', (line) => {
  expect(inLog(line)).toEqual([]);
});

test("a refused WebSocket is only a sign in a pod's log, and a route's missing grant is no fault of a certificate", () => {
  const refused = "java.net.ProtocolException: Expected HTTP 101 response but was '403 Forbidden'";
  expect([inLog(refused), pasted(refused)]).toEqual([[sign('forbidden')], [{ kind: 'denied-without-detail' }]]);
  expect(pasted('Backend ref to Service shop/web not permitted by any ReferenceGrant')).toEqual([]);
});

test('"explain" shows an account that the API server names, and hides the same word elsewhere', async () => {
  const word = '3f2b8c1e-9d4a-4b7f-8e21-5c6d7a8b9c0d';
  const text = `User "system:serviceaccount:ops:${word}" cannot get path "/"\nserviceaccount "${word}" not found\n`;
  const { findings } = await explain([Buffer.from(text)]);
  expect(findings).toMatchObject([{ serviceAccount: `ops/${word}` }, { name: '(hidden)' }]);
});
