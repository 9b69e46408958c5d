// Package list is an intrusive doubly linked list: each item holds its own [Link], so joining and leaving a
// [List] allocate nothing and take constant time. That is what wait queues and LRU orders need, and what
// container/list does not give.
//
//	type waiter struct{ link list.Link[waiter] }
//
//	var queue list.List[waiter]
//	queue.PushBack(&w.link, w)
//	for w := queue.Front(); w != nil; w = w.link.Next() { … }
//	w.link.Remove()
//
// Nothing here takes a lock.
package list

// Link is an item's membership of at most one list. The zero value is in none. It must not be copied while in one.
type Link[T any] struct {
	list       *List[T]
	prev, next *Link[T]
	item       *T
}

// List is items in order. The zero value is empty. It must not be copied while it has items.
type List[T any] struct {
	front, back *Link[T]
	length      int
}

// Len is the number of items.
func (l *List[T]) Len() int { return l.length }

// Front returns the first item; nil if there is none.
func (l *List[T]) Front() *T { return l.front.itemOrNil() }

// Back returns the last item; nil if there is none.
func (l *List[T]) Back() *T { return l.back.itemOrNil() }

// PopFront takes the first item out, and returns it; nil if there is none.
func (l *List[T]) PopFront() *T {
	item := l.Front()
	if item != nil {
		l.front.Remove()
	}
	return item
}

// PushBack makes item, which holds link, the last. If it is in a list already, this one or another, it leaves that.
func (l *List[T]) PushBack(link *Link[T], item *T) {
	if link == l.back {
		return
	}
	link.Remove()
	link.list = l
	link.item = item
	link.prev = l.back
	if l.back == nil {
		l.front = link
	} else {
		l.back.next = link
	}
	l.back = link
	l.length++
}

// List returns the list that the item is in; nil if it is in none.
func (link *Link[T]) List() *List[T] { return link.list }

// Next returns the item after this one; nil after the last.
func (link *Link[T]) Next() *T { return link.next.itemOrNil() }

// Remove takes the item out of its list, if it is in one.
func (link *Link[T]) Remove() {
	l := link.list
	if l == nil {
		return
	}
	if link.prev == nil {
		l.front = link.next
	} else {
		link.prev.next = link.next
	}
	if link.next == nil {
		l.back = link.prev
	} else {
		link.next.prev = link.prev
	}
	l.length--
	*link = Link[T]{}
}

func (link *Link[T]) itemOrNil() *T {
	if link == nil {
		return nil
	}
	return link.item
}
