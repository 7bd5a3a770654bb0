//! The one list of cases. A case that is missing here is dead code, which the lints refuse.

/// Calls a macro with every case, as `module { case, case }`.
#[macro_export]
macro_rules! with_cases {
    ($then:ident) => {
        $then! {
            control {
                scratch_is_zeroed_per_run_not_per_iteration,
                a_long_repeat_compiles_without_unrolling,
                a_while_stops_at_its_flag_or_its_limit,
                a_while_does_not_pay_for_its_limit,
                a_while_pays_for_one_small_chunk_more,
                a_flag_is_read_on_entry_only,
                an_indirect_launch_reads_counts_at_an_offset,
                only_the_checked_mode_reports_an_indirect_count,
                each_instance_has_its_own_resources,
            }
            faults {
                a_write_waits_for_earlier_readers,
                every_partial_writer_counts,
                a_refused_cycle_leaves_the_graph_working,
                a_plan_forgets_the_last_pruning,
                memory_is_not_reused_within_a_wave,
                reused_memory_is_clean,
                an_executable_outlives_its_graph,
                a_swap_takes_effect,
                a_changed_parameter_takes_effect,
                the_cache_key_is_complete,
                uploads_keep_their_place_in_the_queue,
                an_unused_binding_may_be_bound_or_not,
                empty_work_gives_an_empty_output,
                too_many_workgroups_is_all_or_nothing,
                sizes_need_not_be_multiples_of_four,
                a_vec3_member_starts_at_16,
                an_override_sets_the_workgroup_size,
                limits_are_checked_early_and_only_for_live_nodes,
                a_foreign_handle_is_an_error,
                reads_neither_hang_nor_collide,
                timestamps_do_not_run_out,
                a_divergent_barrier_is_reported,
                a_real_shader_file_loads_and_runs,
            }
            info {
                it_describes_a_kernel_without_compiling,
                it_says_what_has_been_compiled,
                a_bad_name_gets_the_candidates,
                every_obstacle_is_listed_and_compile_agrees,
            }
            meaning {
                threads_round_up_and_the_extra_ones_run,
                array_length_is_the_bound_range_s,
                persistent_data_lasts_and_scratch_does_not,
                a_broken_promise_shows_zeros,
                a_node_lives_for_a_later_run,
                a_dead_node_costs_nothing,
                only_outputs_can_be_read,
                a_swap_never_shows_pruned_work,
                data_changes_by_range,
                a_parameter_feeds_many_nodes_and_types,
                counts_change_with_no_compiling,
                a_refused_call_changes_nothing,
                a_misaligned_range_is_an_error,
                a_buffer_serves_as_a_uniform,
                large_transfers_arrive_whole,
                a_probe_shows_a_resource_just_after_a_node,
                the_checked_mode_poisons_uninitialised_scratch,
            }
            random {
                ranges_clears_and_copies,
                chains_that_fuse,
                blocks_and_subgraphs,
                textures_among_blocks,
                phases_over_one_state,
            }
            state {
                phases_share_a_state_in_call_order,
                other_phases_queue_behind_a_while,
                a_swap_reaches_every_executable_of_a_state,
                a_state_survives_an_edit_of_its_graph,
                a_saved_state_restores_into_a_rebuilt_graph,
            }
            textures {
                a_kernel_reads_one_mip_level_and_writes_the_next,
                arrays_and_volumes_keep_their_axes,
                samplers_filter_and_wrap,
                a_float_texture_loads_without_filtering,
                a_scratch_texture_starts_each_run_as_zeros,
                copies_hide_row_padding,
                a_conditional_clear_touches_only_its_level,
            }
        }
    };
}
