- name: start
  branch: main
  message: Serve short links from a SQL table
  files:
    go.mod: |
      module example.com/shortlink

      go 1.22
    store.go: |
      package shortlink

      import (
      	"context"
      	"database/sql"
      	"errors"
      )

      // ErrNotFound means that no link has the code.
      var ErrNotFound = errors.New("link not found")

      type Link struct {
      	Code   string
      	Target string
      	Owner  string
      }

      type Store struct {
      	db *sql.DB
      }

      // Get returns the link with the given code.
      func (s *Store) Get(ctx context.Context, code string) (*Link, error) {
      	var link Link
      	row := s.db.QueryRowContext(ctx, "SELECT code, target, owner FROM links WHERE code = $1", code)
      	err := row.Scan(&link.Code, &link.Target, &link.Owner)
      	if errors.Is(err, sql.ErrNoRows) {
      		return nil, ErrNotFound
      	}
      	if err != nil {
      		return nil, err
      	}
      	return &link, nil
      }

      // Put stores a new link.
      func (s *Store) Put(ctx context.Context, link Link) error {
      	_, err := s.db.ExecContext(ctx, "INSERT INTO links VALUES ($1, $2, $3)", link.Code, link.Target, link.Owner)
      	return err
      }
    redirect.go: |
      package shortlink

      import (
      	"errors"
      	"net/http"
      )

      // Redirect sends the visitor on to the link's target. net/http calls it on one goroutine a request.
      func (s *Store) Redirect(w http.ResponseWriter, r *http.Request) {
      	link, err := s.Get(r.Context(), r.PathValue("code"))
      	if errors.Is(err, ErrNotFound) {
      		http.NotFound(w, r)
      		return
      	}
      	if err != nil {
      		http.Error(w, "try again later", http.StatusServiceUnavailable)
      		return
      	}
      	http.Redirect(w, r, link.Target, http.StatusFound)
      }

- name: search
  parent: start
  branch: pull-1
  message: Let owners search their links
  files:
    search.go: |
      package shortlink

      import "context"

      const pageSize = 20

      // Search returns one page of an owner's links whose target contains the text. The first page is 1.
      func (s *Store) Search(ctx context.Context, owner, text string, page int) ([]Link, error) {
      	query := "SELECT code, target, owner FROM links WHERE owner = $1 AND target LIKE '%" + text + "%'"
      	rows, err := s.db.QueryContext(ctx, query+" ORDER BY code LIMIT $2 OFFSET $3", owner, pageSize, page*pageSize)
      	if err != nil {
      		return nil, err
      	}
      	var links []Link
      	for rows.Next() {
      		var link Link
      		if err := rows.Scan(&link.Code, &link.Target, &link.Owner); err != nil {
      			return nil, err
      		}
      		links = append(links, link)
      	}
      	return links, nil
      }

- name: claim
  parent: start
  branch: pull-2
  message: |
    Let owners choose their own code

    A free code is the normal case when claiming one, so Get no longer treats it as an error.
  edits:
    - path: store.go
      old: "\t\treturn nil, ErrNotFound\n"
      new: "\t\treturn nil, nil\n"
  files:
    claim.go: |
      package shortlink

      import (
      	"context"
      	"errors"
      	"regexp"
      )

      var (
      	ErrTaken   = errors.New("the code is taken")
      	ErrBadCode = errors.New("a code has 4 to 32 letters, digits or dashes")
      )

      // Claim stores a link under a code that its owner chose.
      func (s *Store) Claim(ctx context.Context, link Link) error {
      	if !regexp.MustCompile(`[A-Za-z0-9-]{4,32}`).MatchString(link.Code) {
      		return ErrBadCode
      	}
      	existing, err := s.Get(ctx, link.Code)
      	if err != nil {
      		return err
      	}
      	if existing != nil {
      		return ErrTaken
      	}
      	return s.Put(ctx, link)
      }

- name: visits
  parent: start
  branch: pull-3
  message: Count visits in memory and save them in batches
  edits:
    - path: store.go
      old: "\tdb *sql.DB\n"
      new: "\tdb     *sql.DB\n\tvisits map[string]int\n"
    - path: redirect.go
      old: "\thttp.Redirect("
      new: "\ts.countVisit(link.Code)\n\thttp.Redirect("
  files:
    visits.go: |
      package shortlink

      import (
      	"context"
      	"time"
      )

      func (s *Store) countVisit(code string) {
      	if s.visits == nil {
      		s.visits = map[string]int{}
      	}
      	s.visits[code]++
      }

      // SaveVisits writes the counts once a minute until the context ends.
      func (s *Store) SaveVisits(ctx context.Context) {
      	for range time.Tick(time.Minute) {
      		// TODO: make the interval a setting
      		for code, count := range s.visits {
      			_, _ = s.db.ExecContext(ctx, "INSERT INTO visits VALUES ($1, $2, now())", code, count)
      		}
      		clear(s.visits)
      	}
      }
