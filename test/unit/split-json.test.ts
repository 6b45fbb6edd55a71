import fc from 'fast-check';
import { identityOf, LineSplitter, ListSplitter } from '../../shared/adapters/kube/split-json';

const awkwardText = fc.string({ unit: fc.constantFrom('"', '\\', '{', '}', '[', ']', ',', '\n', 'é', '"items":[') });
const object = fc.dictionary(fc.oneof(awkwardText, fc.constant('items')), fc.oneof(awkwardText, fc.jsonValue()));

function split(splitter, text, chunkLength) {
  const pieces = [];
  for (let at = 0; at < text.length; at += chunkLength)
    pieces.push(...splitter.split(text.slice(at, at + chunkLength)));
  return pieces;
}

test('a list gives the items that JSON.parse does, wherever its chunks end', () => {
  const shape = [
    fc.array(object),
    object,
    fc.constantFrom('items', 'rows'),
    fc.integer({ min: 1, max: 30 }),
    fc.nat(2),
  ];
  fc.assert(
    fc.property(...shape, (items, other, key, chunkLength, indent) => {
      const text = JSON.stringify({ columnDefinitions: [other], [key]: items, metadata: other }, null, indent);
      const [splitter, whole] = [new ListSplitter(), JSON.parse(text)];
      expect(split(splitter, text, chunkLength).map((piece) => JSON.parse(piece.text))).toEqual(whole[key]);
      expect(JSON.parse(splitter.rest.text)).toEqual({ ...whole, [key]: [] });
    }),
  );
});

test.each([
  ['an item', () => new ListSplitter(), (objects) => JSON.stringify({ items: objects })],
  ['a line', () => new LineSplitter(), (objects) => objects.map((each) => `${JSON.stringify(each)}\n`).join('')],
])('only the beginning of %s over the limit is kept, and the next is whole', (_, splitter, textOf) => {
  const metadata = { labels: { name: 'other' }, name: 'huge', namespace: 'shop', uid: '1' };
  const text = textOf([{ metadata, spec: 'x'.repeat(9_000_000) }, { next: true }]);
  const [huge, next] = split(splitter(), text, 65_536);
  expect([huge.isWhole, identityOf(huge)]).toEqual([false, { name: 'huge', namespace: 'shop', uid: '1' }]);
  expect(huge.text.length).toBeLessThan(4_300_000);
  expect([next.isWhole, next.text]).toEqual([true, '{"next":true}']);
});
