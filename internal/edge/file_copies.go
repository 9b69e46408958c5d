package edge

import "path/filepath"

// maxFileCopy is more than any page for an outage.
const maxFileCopy = 4 << 20

func (b *block) CopyFile(name string) {
	c := b.config
	dir := findRoot(b).dir
	if c.options.Files == nil || !dir.Constant() {
		return
	}
	path := filepath.Join(string(dir.Eval(nil)), name)
	if _, tried := c.fileCopies[path]; tried {
		return
	}
	content, err := c.ReadSecret(path)
	if err != nil || len(content) > maxFileCopy {
		content = nil
	}
	c.fileCopies[path] = content
}

func (c *config) FileCopy(path string) (content []byte, found bool) {
	content = c.fileCopies[filepath.Clean(path)]
	return content, content != nil
}
