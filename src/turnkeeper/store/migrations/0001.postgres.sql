-- Statistics describe the typical user, who has a handful of rows. A plan made for them can take seconds
-- for a heavy user. With none, the planner prefers whichever index matches the most columns.
DO $$
DECLARE found record;
BEGIN
    FOR found IN
        SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = current_schema() AND table_name IN (
            'tk_events', 'tk_conversations', 'tk_branches', 'tk_turns', 'tk_waiters', 'tk_chunks',
            'tk_anchors', 'tk_notes', 'tk_unsummarised', 'tk_memories', 'tk_sources', 'tk_memory_terms',
            'tk_segments', 'tk_abandoned', 'tk_vectors', 'tk_erased', 'tk_secrets', 'tk_grants', 'tk_replies')
    LOOP
        EXECUTE format('ALTER TABLE %I ALTER %I SET STATISTICS 0', found.table_name, found.column_name);
    END LOOP;
END $$;
