import fc from 'fast-check';
import { WordSearch } from '../../shared/findings/word-search';

const WORDS = ['secret', 'Secret', 'secretKeyRef', 'aaaaaa', 'token file', 'SSL', 'x509', 'ключи-нет'];

const plainly = (text) =>
  WORDS.flatMap((word) => Array.from({ length: text.length }, (_, at) => at).filter((at) => text.startsWith(word, at)));
const inOrder = (places) => places.sort((a, b) => a - b);

test('it finds each word once wherever it stands, as a plain search does', () => {
  const search = new WordSearch(WORDS);
  // "ųecret" has the bytes of "secret" in Latin-1.
  const piece = fc.constantFrom(...WORDS, 'ecret', 'secre', 'ųecret', 'a', ' ', '\n', '🔑', '\ud83d');
  // The long ones put the words across the edge of what is sampled at once.
  const indent = fc.oneof(fc.nat(20), fc.integer({ min: 16_350, max: 16_390 }));
  fc.assert(
    fc.property(indent, fc.array(piece, { maxLength: 12 }), (spaces, pieces) => {
      const text = ' '.repeat(spaces) + pieces.join('');
      expect(inOrder(search.placesIn(text))).toEqual(inOrder(plainly(text)));
    }),
    { seed: 6, numRuns: 400 },
  );
});
