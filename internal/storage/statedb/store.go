package statedb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	fileName = "edge.db"

	// The table "edge" holds the format of all the others.
	ownTable, formatKey, format = "edge", "format", "1"

	lockTimeout = 5 * time.Second // for a process that is stopping
)

// Store is named tables of keys and values. It is closed until Open.
type Store struct {
	dir    string
	noSync bool // a simulation's, which need not survive a crash

	mu         sync.Mutex
	db         *database
	next       *Commit      // that changes are gathered in
	last       *Commit      // the newest, ended or not
	overdue    atomic.Int64 // commits that have been given up, and have not ended
	committing bool
	committer  sync.WaitGroup

	holds       atomic.Int64
	handingOver atomic.Bool
	released    chan struct{}
	lastWrites  sync.Map // a func() for each table
}

// New returns the store of a directory, and touches nothing.
func New(dir string) *Store { return &Store{dir: dir, released: make(chan struct{}, 1)} }

// Path is the store's file.
func (s *Store) Path() string { return filepath.Join(s.dir, fileName) }

// Open opens or creates the file, unless it is open. The directory must exist.
func (s *Store) Open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		return nil
	}
	db, err := s.open()
	if err != nil {
		return s.openingError(err)
	}
	s.db = db
	return nil
}

func (s *Store) open() (*database, error) {
	if err := s.create(); err != nil {
		return nil, err
	}
	db, err := openDatabase(s.Path(), bolt.Options{NoSync: s.noSync, NoGrowSync: s.noSync})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(db.update(checkFormat), syncDir(s.dir), syncDir(filepath.Dir(s.dir))); err != nil {
		_ = db.close()
		return nil, err
	}
	return db, nil
}

func (s *Store) openingError(err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = errors.New("another process has it open; give each edge its own state_path")
	}
	return fmt.Errorf("opening %s: %w", s.Path(), err)
}

// MayHave reports whether a table may have records. Unlike Open, it keeps no other process out of the file.
func (s *Store) MayHave(table string) (bool, error) {
	info, err := os.Lstat(s.Path())
	if err != nil {
		return false, nil
	}
	if s.Locked() || info.Size() == 0 { // which Open refuses
		return true, nil
	}
	db, err := openDatabase(s.Path(), bolt.Options{ReadOnly: true})
	if err != nil {
		return false, s.openingError(err)
	}
	var first []byte
	err = db.view(func(tx *bolt.Tx) error {
		if records := tx.Bucket([]byte(table)); records != nil {
			first, _ = records.Cursor().First()
		}
		return nil
	})
	if err := errors.Join(err, db.close()); err != nil {
		return false, s.openingError(err)
	}
	return first != nil, nil
}

// Exists reports whether the file has ever been made.
func (s *Store) Exists() bool {
	_, err := os.Lstat(s.Path())
	return err == nil
}

// create makes the file, if there is none. It gets its name only once it is whole, so an empty one is always damage.
func (s *Store) create() error {
	if info, err := os.Lstat(s.Path()); err == nil && info.Size() == 0 {
		return errors.New("it is empty, so its counts and queued orders are lost; restore it from a backup, " +
			"or remove it to start with every total at zero")
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.CreateTemp(s.dir, fileName+".new*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	db, err := bolt.Open(file.Name(), 0o600, &bolt.Options{
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
	})
	if err == nil {
		err = db.Close()
	}
	// Unlike a rename, a link cannot replace a file that another process has just made.
	if err != nil || os.Link(file.Name(), s.Path()) == nil || s.Exists() {
		return err
	}
	return os.Rename(file.Name(), s.Path()) // for a file system without links
}

// openNoLink is for root, which opens the file in a directory that the server's user can write.
func openNoLink(path string, flag int, mode os.FileMode) (*os.File, error) {
	return os.OpenFile(path, flag&^os.O_CREATE|syscall.O_NOFOLLOW, mode)
}

// syncDir makes a new name durable. A directory that this user cannot read has none that it made.
func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil
}

func checkFormat(tx *bolt.Tx) error {
	own, err := tx.CreateBucketIfNotExists([]byte(ownTable))
	if err != nil {
		return err
	}
	if found := own.Get([]byte(formatKey)); found != nil && string(found) != format {
		return fmt.Errorf("it has format %q, and this edge reads only %q", found, format)
	}
	return own.Put([]byte(formatKey), []byte(format))
}

var errClosed = errors.New("the store is closed")

// View lets read see a table as the last commit left it. One that was never written is empty.
func (s *Store) View(table string, read func(Table) error) error {
	s.mu.Lock()
	db := s.db
	s.mu.Unlock()
	if db == nil {
		return errClosed
	}
	err := db.view(func(tx *bolt.Tx) error { return read(Table{tx.Bucket([]byte(table))}) })
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.Path(), err)
	}
	return nil
}

// Close commits what has been asked for, and closes the file. It stays open if the disk hangs.
func (s *Store) Close() error {
	s.mu.Lock()
	db := s.db
	s.db = nil
	last := s.last
	s.mu.Unlock()
	if last != nil && errors.Is(last.Wait(), ErrStalled) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.db = db
		return ErrStalled
	}
	s.committer.Wait()
	if db == nil {
		return nil
	}
	return db.close()
}
