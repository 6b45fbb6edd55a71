import type { Edit } from '../../engine/edits/edit';
import type { FieldChange } from '../../engine/edits/field-changes';
import type { AnyObject } from '../../engine/graph/references';
import type { Ref } from '../../engine/kube';
import { isFields, type Path, valueAt } from '../../graph/paths';
import { canonical, distinct, matchesGlob } from '../../util/text';
import { hasAction } from '../documents';
import { PROTECTIONS } from '../protected-files';
import { actionsIn } from '../template';
import { checkApplicationSets } from './application-sets';
import {
  checkNotSwitchedOff,
  checkTemplateRoleIsOwn,
  checkTemplateSubjects,
  printerOf,
  templatesNamed,
} from './chart-objects';
import { globOf, isFetched, isHelper, type Template, templatesOf } from './charts';
import { Doubt } from './doubt';
import { printedListsFor } from './printed-lists';
import { checkPostRenderers, reachKeyOf, reachOfReleases } from './release-reach';
import { allReleases, type Install, isOfChart } from './releases';
import { lineOf, textAt } from './repository';
import { checkBoundRole, fieldsFor, NO_REACH, type Search, type Site, siteAt, theOnly } from './site';
import { holdersOf, siteInValues, valuePrintedBy } from './values';

const RELEASE_NAMESPACE = '{{ .Release.Namespace }}';

/** The value that a field is, if one action prints it and nothing else. */
function valueIn(text: unknown): Path | undefined {
  const [action, other] = typeof text === 'string' ? actionsIn(text) : [];
  return action && !other && action.text === text ? valuePrintedBy(action.text) : undefined;
}

const wordsIn = (part: unknown): unknown[] => (isFields(part) ? Object.values(part) : [part]);

/** A template's object, with the edit's own words wherever an action may print them. */
function withWords(search: Search, install: Install, part: unknown, key = ''): unknown {
  const { edit } = search;
  if (Array.isArray(part)) return part.map((item) => withWords(search, install, item, key));
  if (isFields(part))
    return Object.fromEntries(
      Object.entries(part).map(([name, each]) => [name, withWords(search, install, each, name)]),
    );
  if (typeof part !== 'string' || !hasAction(part) || !/(?:name|namespace|key|type|account)$/i.test(key)) return part;
  const path = valueIn(part);
  const values = path ? holdersOf(search, install, path).map(({ value }) => value) : [];
  const words = [...('from' in edit ? wordsIn(edit.from) : []), ...('to' in edit ? wordsIn(edit.to) : [])];
  const stated = words.find((word) => values.includes(word));
  if (stated) return stated;
  // A name that only says which reference is meant may be a pattern.
  const isSameAccount = edit.change === 'subject' && edit.from?.name === edit.to.name;
  const context = edit.change === 'secret-key' ? edit.secret : isSameAccount ? edit.to.name : undefined;
  if (edit.change === 'subject' && key === 'namespace' && part.includes('.Release.Namespace'))
    return edit.object.namespace ?? edit.to.namespace;
  const isName = /^(?:name|secretName)$/.test(key);
  return isName && context && matchesGlob(globOf(part, printerOf(search, install)), context) ? context : part;
}

/** The object whose name an edit writes. */
function newlyNamedBy(edit: Edit): Ref<string> | undefined {
  if (edit.change === 'role') return edit.to;
  if (edit.change === 'account') return { kind: 'ServiceAccount', name: edit.to };
  if (edit.change === 'secret-name') return { kind: 'Secret', name: edit.to };
  const isRenaming = edit.change === 'subject' && edit.from?.name !== edit.to.name;
  return isRenaming ? { kind: 'ServiceAccount', name: edit.to.name } : undefined;
}

/** The changes as a template must have them, so that they are right for its other releases too. */
function forEveryRelease(search: Search, install: Install, template: Template, changes: FieldChange[]): FieldChange[] {
  const { edit } = search;
  const printed = new Doubt('printed', [template.path]);
  const named = newlyNamedBy(edit);
  if (named && templatesNamed(search, install, named).some(({ value }) => hasAction(value.metadata.name)))
    throw printed;
  if (edit.change !== 'subject') return changes;
  const [account, other] = templatesNamed(search, install, { kind: 'ServiceAccount', name: edit.to.name });
  if (!account || other || !edit.from) throw printed;
  const namespace = textAt(account.value, 'metadata', 'namespace') ?? RELEASE_NAMESPACE;
  if (/["`]/.test(namespace) || !matchesGlob(globOf(namespace), edit.to.namespace)) throw printed;
  return changes.map(({ path, ...change }) =>
    path.at(-1) === 'namespace' ? { path, set: namespace } : { path, ...change },
  );
}

function checkRights(search: Search, install: Install, template: Template): void {
  const { layout, edit } = search;
  if (edit.change === 'add-rules') checkTemplateRoleIsOwn(search, install, template);
  if (edit.change === 'role') checkTemplateSubjects(search, install, template);
  if (edit.change !== 'role' && edit.change !== 'subject') return;
  const roleRef = edit.change === 'role' ? edit.to : template.value.roleRef;
  const name = textAt(roleRef, 'name') ?? '';
  const roles = ['Role', 'ClusterRole'].flatMap((kind) => templatesOf(layout.repository, install.chart.files, kind));
  const printedName = globOf(name, printerOf(search, install));
  checkBoundRole(
    search,
    template,
    printedName,
    roles.filter(({ value }) => value.metadata.name === name),
  );
}

/** A reference may also come from a helper, or from another field that names a different Secret. */
function checkOnlyReference(search: Search, install: Install, template: Template, changes: FieldChange[]): void {
  const { layout, edit } = search;
  if (edit.change !== 'secret-key') return;
  const secrets = changes.map(({ path }) => {
    const holder = valueAt(template.value, path.slice(0, path.includes('items') ? -3 : -1));
    return textAt(holder, 'secretName') ?? textAt(holder, 'name');
  });
  const lines = changes.map(({ path }) => `${template.path}:${template.document.lineOf(path)}`);
  if (distinct(secrets).length > 1) throw new Doubt('two-places', lines);
  const helper = install.chart.files.find(
    (path) => isHelper(path) && layout.repository.text(path).replace(/["']/g, '').includes(`key: ${edit.from}`),
  );
  if (helper) throw new Doubt('two-places', [template.path, helper]);
}

function siteInTemplate(search: Search, install: Install, template: Template, changes: FieldChange[]): Site {
  const { layout, edit, target } = search;
  const { chart, release } = install;
  if (changes.length === 0) return siteAt(search, template, [], NO_REACH);
  if (isFetched(layout.repository, chart)) throw new Doubt('protected', [template.path], PROTECTIONS.vendored);
  const reach = layout.once(canonical(['chart', chart.folder, reachKeyOf(layout, release), target, edit]), () => {
    const releases = allReleases(layout).filter((each) => isOfChart(each, chart));
    return reachOfReleases(search, { releases, own: release, chart, isOpen: !release });
  });
  const written = forEveryRelease(search, install, template, changes);
  return { ...siteAt(search, template, written, reach), isTemplate: true };
}

/** The place of an edit whose object one document of a chart makes: that document, or a value that it prints. */
export function siteInChart(search: Search, install: Install, template: Template): Site {
  const { edit } = search;
  const differs = new Doubt('printed', [template.path]);
  checkRights(search, install, template);
  checkNotSwitchedOff(search, template);
  checkPostRenderers(search, install);
  checkApplicationSets(search, install);
  const fields = fieldsFor(edit, withWords(search, install, template.value) as AnyObject);
  const lists = printedListsFor(search, install, template);
  const isAdding = edit.change === 'add-rules' || edit.change === 'add-pull-secret';
  const wrongLists = lists.filter(({ changes }) => changes.length > 0);
  const isMadeInList = lists.length > 0 && wrongLists.length === 0;
  if (isAdding ? fields?.isMade || isMadeInList : wrongLists.length === 0 && (fields?.isMade ?? isMadeInList))
    return siteInTemplate(search, install, template, []);

  const changes = fields?.isMade === false ? fields.changes : [];
  const isWrittenOut = ({ path }: FieldChange): boolean => valueAt(template.value, path) !== null;
  const prefersValues =
    edit.change === 'add-pull-secret' || !search.mayEdit(template.path) || !changes.every(isWrittenOut);
  if (wrongLists.length > 0 && (!isAdding || prefersValues)) {
    if (!isAdding && changes.length > 0) throw new Doubt('two-places', [template, ...wrongLists].map(lineOf));
    const list = theOnly(wrongLists, differs);
    return siteInValues(search, install, { path: list.source, holder: list, times: 1 }, list.changes);
  }

  const [first] = changes;
  if (!first) throw differs;
  checkOnlyReference(search, install, template, changes);
  const written = distinct(changes.map(({ path }) => ('set' in first ? valueAt(template.value, path) : undefined)));
  if (!written.some(hasAction)) return siteInTemplate(search, install, template, changes);
  const path = valueIn(written[0]);
  if (!path || written.length > 1 || !('set' in first)) throw differs;
  const old = 'from' in edit ? wordsIn(edit.from) : [];
  const holder = theOnly(
    holdersOf(search, install, path).filter(({ value }) => old.includes(value)),
    differs,
  );
  return siteInValues(search, install, { path, holder, times: changes.length }, [{ path: [], set: first.set }]);
}
