/**
 * For a pure function of a long list that is asked for far more often than the list changes. The items must be
 * immutable, as the objects of a watch are: a list counts as the same if it holds the very same items.
 */
export function rememberLast<Item, Result>(compute: (items: Item[]) => Result): (items: Item[]) => Result {
  let last: { items: Item[]; result: Result } | undefined;
  return (items) => {
    if (last?.items.length !== items.length || last.items.some((item, index) => item !== items[index]))
      last = { items: [...items], result: compute(items) };
    return last.result;
  };
}
