import { matching } from './values.js';

export function isHostName(text: string): boolean {
  return text.length <= 253 && text.split('.').every((part) => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(part));
}

export const objectName = matching('a name of lower-case letters, digits, "-" and "."', isHostName);
