import { SECOND } from '../../../util/time';
import { whyForbidden } from '../../addresses';
import { BadCredential, type Page, type SinkType } from './sink-type';

/** A TextBlock would be read as Markdown, and a TextRun is not. Both fill in {{DATE()}} and {{TIME()}}. */
const paragraph = (text: string, style: object = {}): object => ({
  type: 'RichTextBlock',
  inlines: [{ type: 'TextRun', text: text.replace(/\{(?=\{)/g, '{ '), ...style }],
});

/** An Adaptive Card for the webhook of a Workflow. A card cannot be edited, so a fault's end is another card. */
export const teams: SinkType<Page> = {
  credential: "the https URL of a Workflow's webhook",
  spacingMs: SECOND,
  paging: { states: ['failed', 'needs-human', 'awaiting-approval'], isChat: true },
  request({ content: { action, title, summary, reason, advice, clusters, command } }, { credential: url, link }) {
    // Its signature is in the query.
    if (whyForbidden(url.replace(/\?.*/, ''), 'service')) throw new BadCredential();
    const card = {
      $schema: 'http://adaptivecards.io/schemas/adaptive-card.json',
      type: 'AdaptiveCard',
      version: '1.4',
      msteams: { width: 'Full' },
      body: [
        paragraph(title, { size: 'Medium', weight: 'Bolder', color: action === 'resolve' ? 'Good' : 'Default' }),
        ...[summary, reason !== summary && reason, advice && `What to do: ${advice}`, `In ${clusters}.`].flatMap(
          (text) => (text ? paragraph(text) : []),
        ),
        paragraph(command, { fontType: 'Monospace', isSubtle: true }),
      ],
      actions: link ? [{ type: 'Action.OpenUrl', title: 'Open in the console', url: link }] : [],
    };
    const attachment = { contentType: 'application/vnd.microsoft.card.adaptive', contentUrl: null, content: card };
    return { url, body: { type: 'message', attachments: [attachment] } };
  },
};
