import { cut } from '../../../util/text';
import type { ChatMessage } from '../../ports';

// The parts of Slack's Block Kit that messages are made of.

export const SECTION_LIMIT = 3000;

/** Every block is plain text, in which nothing can mention, link or format. */
export const plainText = (text: string): object => ({ type: 'plain_text', text, emoji: false });

/** For `text`, which notifications show and Slack always reads for mentions and links. */
export const escaped = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

export const textMessage = (text: string): ChatMessage => ({
  text: escaped(cut(text, 500)),
  blocks: [{ type: 'section', text: plainText(cut(text, SECTION_LIMIT)) }],
});

export const richText = (...parts: object[]): object => ({ type: 'rich_text', elements: parts });
export const line = (...elements: object[]): object => ({ type: 'rich_text_section', elements });
export const preformatted = (text: string): object =>
  richText({ type: 'rich_text_preformatted', elements: [{ type: 'text', text }] });
