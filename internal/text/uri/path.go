package uri

import "bytes"

// Split cuts a request target into its path and query, and drops a fragment.
func Split(target []byte) (path, query []byte) {
	if end := bytes.IndexByte(target, '#'); end >= 0 {
		target = target[:end]
	}
	if end := bytes.IndexByte(target, '?'); end >= 0 {
		return target[:end], target[end+1:]
	}
	return target, nil
}

// AppendNormal decodes a path that starts with "/", and resolves its "." and
// ".." segments, into an empty dst. It fails for a broken escape, a NUL, and
// a path that climbs above the root.
func AppendNormal(dst, path []byte, mergeSlashes bool) ([]byte, bool) {
	dst = append(dst, '/')
	segment := len(dst)
	for i := 1; i <= len(path); i++ {
		c := byte('/')
		atEnd := i == len(path)
		if !atEnd {
			c = path[i]
		}
		if c == '%' {
			var ok bool
			c, ok = Unhex(path[i:])
			if !ok || c == 0 {
				return nil, false
			}
			i += 2
		}
		if c != '/' {
			dst = append(dst, c)
			continue
		}
		switch name := dst[segment:]; {
		case string(name) == ".":
			dst = dst[:segment]
		case string(name) == "..":
			if segment == 1 {
				return nil, false
			}
			dst = dst[:bytes.LastIndexByte(dst[:segment-1], '/')+1]
		case !atEnd && (len(name) > 0 || !mergeSlashes):
			dst = append(dst, '/')
		}
		segment = len(dst)
	}
	return dst, true
}

// HasTraversal reports whether a decoded path has a ".." segment or a NUL.
func HasTraversal(path []byte) bool {
	for segment := range bytes.SplitSeq(path, []byte("/")) {
		if string(segment) == ".." {
			return true
		}
	}
	return bytes.IndexByte(path, 0) >= 0
}
