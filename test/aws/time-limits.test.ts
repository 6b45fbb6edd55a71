import { createServer } from 'node:http';
import { dynamoStore } from '../../shared/adapters/aws/dynamodb';
import { clientSettings } from '../../shared/adapters/aws/settings';
import { LEASE } from '../../shared/engine/kube/fence';
import { labClient } from '../lab/aws';
import { cleanUp, listening } from '../lab/processes';

const key = { collection: 'things', id: 'a' };
let url, requests, answer;

beforeAll(async () => {
  const server = createServer((request, response) => {
    requests++;
    request.resume().on('end', () => answer(response));
  });
  url = `http://127.0.0.1:${await listening(server)}`;
});
beforeEach(() => {
  requests = 0;
});
afterAll(cleanUp);

const storeOn = (client) => dynamoStore('table', Date.now, client);

function trickle(response) {
  const timer = setInterval(() => response.write(' '), 50);
  response.on('close', () => clearInterval(timer));
}

test.each([
  ['never comes', () => {}],
  ['stalls after its headers', (response) => response.write('{')],
  ['trickles without end', trickle],
  ['is empty', (response) => response.end()],
  [
    'is cut short',
    (response) => response.writeHead(200, { 'content-length': 99 }).write('{}', () => response.destroy()),
  ],
])('an answer that %s is asked for again, and never read as "no such item"', async (_, flawed) => {
  const store = storeOn(labClient('dynamodb', url, 500));
  answer = flawed;
  await expect(store.get(key)).rejects.toThrow();
  expect(requests).toBe(3);
  answer = (response) => {
    answer = (next) => next.end('{"Item":{"body":{"S":"1"}}}');
    flawed(response);
  };
  expect(await store.get(key)).toMatchObject({ value: 1 });
});

test('an answer that is not JSON is never read as "no such item"', async () => {
  answer = (response) => response.end('<html>');
  await expect(storeOn(labClient('dynamodb', url)).get(key)).rejects.toThrow('JSON');
});

test('with the usual limits, a write that hangs and one that is always throttled both fail inside a lease', async () => {
  const client = labClient('dynamodb', url);
  client.config.requestHandler = clientSettings().requestHandler;
  const throttling = createServer((_, response) =>
    response.writeHead(400).end('{"__type":"ProvisionedThroughputExceededException"}'),
  );
  const throttled = labClient('dynamodb', `http://127.0.0.1:${await listening(throttling)}`);
  answer = () => {};
  const began = Date.now();
  const errors = [client, throttled].map((each) =>
    storeOn(each)
      .put({ ...key, value: 1 })
      .catch(({ name }) => name),
  );
  expect(await Promise.all(errors)).toEqual(['TimeoutError', 'ProvisionedThroughputExceededException']);
  expect(Date.now() - began).toBeLessThan(LEASE);
});
