const { runInContext } = require('node:vm');
const { TestEnvironment } = require('jest-environment-node');

const BUILT_INS =
  'Array, Boolean, Error, JSON, Map, Math, Number, Object, Promise, Reflect, RegExp, Set, String, Symbol, Uint8Array, WeakMap, WeakSet';

/** In Jest's sandbox each use of a global is a call into C++. A constant of the same name and value is found first. */
module.exports = class extends TestEnvironment {
  constructor(...settings) {
    super(...settings);
    runInContext(`const { ${BUILT_INS} } = globalThis;`, this.context);
  }
};
