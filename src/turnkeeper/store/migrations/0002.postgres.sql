-- As in 0001: with no statistics, the planner prefers whichever index matches the most columns.
DO $$
DECLARE found record;
BEGIN
    FOR found IN
        SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = current_schema() AND table_name IN ('tk_conversations', 'tk_requests', 'tk_hidden', 'tk_turns', 'tk_usage')
    LOOP
        EXECUTE format('ALTER TABLE %I ALTER %I SET STATISTICS 0', found.table_name, found.column_name);
    END LOOP;
END $$;
