import { REFUSALS, type Refusal } from '../../editor/change-text';
import { some } from '../../util/text';
import { inWords } from '../repository';
import { WHY_LEFT, type WhyLeft } from './protection';

/** Why an edit was not made. */
export type Reason =
  | { code: 'not-found'; unread: string[] }
  | { code: 'differs' }
  | { code: 'two-places'; places: string[] }
  | { code: 'protected'; file: string; why: WhyLeft }
  | { code: 'refused'; file: string; why: Refusal }
  | { code: 'changes-more'; objects: { object: string; in: string }[] }
  | { code: 'unchecked'; objects: { object: string; in: string }[] }
  | { code: 'unreadable'; file: string; name: string }
  | { code: 'cannot-render'; cause: string }
  | { code: 'no-place' }
  | { code: 'part-of-more' };

/** Where several places were tried, the reason that comes first here tells a person most. */
export const BY_WEIGHT: Reason['code'][] = [
  'unchecked',
  'changes-more',
  'protected',
  'refused',
  'cannot-render',
  'no-place',
];

export const reachesOthers = (reason?: Reason): boolean =>
  reason?.code === 'changes-more' || reason?.code === 'unchecked';

export const describeObjects = (objects: { object: string; in: string }[]): string =>
  some([...new Set(objects.map((each) => `${each.object} in ${inWords(each.in)}`))]);

export function describeReason(reason: Reason): string {
  switch (reason.code) {
    case 'not-found':
      return [
        'Nothing here renders that object. A chart may need --values, --set, --release or --namespace, and one from another repository needs --download.',
        ...reason.unread,
      ].join(' ');
    case 'differs':
      return 'As it is rendered here, the object does not have the name that is wrong. A chart may need --values or --set.';
    case 'two-places':
      return `It could be meant in more than one place: ${some(reason.places, 10)}. Name only the folder or file that you mean.`;
    case 'protected':
      return `${reason.file} is left as it is, because ${WHY_LEFT[reason.why]}.`;
    case 'refused':
      return `The field in ${reason.file} cannot be edited, because ${REFUSALS[reason.why]}.`;
    case 'changes-more':
      return `The edit would also change ${describeObjects(reason.objects)}, which may be right as it is.`;
    case 'unchecked':
      return `The edit would also change ${describeObjects(reason.objects)}. What that names is not in these files, so the present name may work there. If the new name is right there too, add --everywhere.`;
    case 'unreadable':
      return `${reason.file} cannot be read, and ${reason.name} may be in it. Mend that file first.`;
    case 'cannot-render':
      return `The edit could not be proven. ${reason.cause}`;
    case 'no-place':
      return 'No edit of the files here gave just that change.';
    case 'part-of-more':
      return 'It is one part of a fix, and another part could not be made.';
  }
}
