// Prints the linter's rules on imports. "npm run layers" stores them in biome.layers.json.

const DOMAIN = [
  'store',
  'migrations',
  'timeline',
  'alerts',
  'policy',
  'access',
  'fleet',
  'credentials',
  'incident',
  'queries',
  'reconcile',
  'decisions',
  'rollouts',
  'patches',
  'pull-requests',
  'notify',
  'jobs',
].map((name) => `shared/domain/${name}`);

/** Each folder may import only the folders before it. */
export const LAYERS = [
  'shared/util',
  'shared/findings',
  'shared/graph',
  'shared/engine',
  'shared/editor',
  ...DOMAIN,
  'functions',
  'shared/adapters',
  'shared/sources',
  'forwarder',
  'agent',
  'cli',
  'infra',
];

const everythingIn = (folder: string): string => `**/${folder.split('/').at(-1)}/**`;

/** What some folders may not import, although it comes before them. */
const ALSO_REFUSED: Record<string, string[]> = {
  'shared/findings': ['**/util/**'],
  'shared/adapters': ['**/functions/**'],
  forwarder: ['**/engine/**', '**/domain/**', '**/functions/**', '**/adapters/aws/**', '**/adapters/embedded/**'],
  agent: ['**/domain/**', '**/functions/**', '**/adapters/aws/**', '**/adapters/embedded/**'],
};
const STORAGE_LIBRARIES = ['@aws-sdk/**', 'libsql'];
const MAY_USE_STORAGE = ['shared/adapters', 'cli', 'infra'];

const refusing = (includes: string, group: string[], message: string): object => ({
  includes: [includes],
  linter: {
    rules: { style: { noRestrictedImports: { level: 'error', options: { patterns: [{ group, message }] } } } },
  },
});

/** The engine and the domain both have a folder called patches, so the domain's folders are named by their path. */
function patternsFor(later: string, from: string): string[] {
  if (!DOMAIN.includes(later)) return [everythingIn(later)];
  const name = later.split('/').at(-1);
  return DOMAIN.includes(from) ? [`../${name}/**`, `../../${name}/**`] : ['**/domain/**'];
}

function ruleOf(folder: string, at: number): object {
  const refused = [
    ...LAYERS.slice(at + 1).flatMap((later) => patternsFor(later, folder)),
    ...(ALSO_REFUSED[folder] ?? []),
    ...(MAY_USE_STORAGE.includes(folder) ? [] : STORAGE_LIBRARIES),
  ];
  return refusing(`${folder}/**`, [...new Set(refused)], `${folder} may not import this. See scripts/layers.ts.`);
}

export const layerRules = (): object => ({
  overrides: [
    ...LAYERS.slice(0, -1).map(ruleOf),
    refusing('shared/domain/*', ['./*/**', '**/adapters/**'], "Ports and errors import none of the domain's folders."),
    refusing(
      'console/**',
      ['**/cli/**', '**/infra/**', '**/adapters/**', 'node:*'],
      'The console uses only the public API, and the types of its answers.',
    ),
  ],
});

if (import.meta.filename === process.argv[1]) console.log(JSON.stringify(layerRules()));
