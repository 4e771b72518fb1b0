import { expect, test, vi } from 'vitest';
import { rememberLast } from '../../lib/memo.js';

test('a result holds for any list of the very same items, and for no other', () => {
  const compute = vi.fn((items: { name: string }[]) => items.map(({ name }) => name).join());
  const namesOf = rememberLast(compute);
  const list = [{ name: 'a' }, { name: 'b' }];
  expect([namesOf(list), namesOf([...list])]).toEqual(['a,b', 'a,b']);
  expect(compute).toHaveBeenCalledOnce();

  list[1] = { name: 'c' };
  expect(namesOf(list)).toBe('a,c');
  expect(namesOf([...list, { name: 'd' }])).toBe('a,c,d');
  expect(namesOf([])).toBe('');
});
